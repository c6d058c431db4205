//! Checks sealed rows one by one, wherever they come from. After a finding it goes on from the stored hash, so that
//! old damage hides no new damage.

use std::collections::{BTreeMap, HashMap};

use super::erasures::Erasures;
use super::link::{Link, START, extended};
use crate::admin::{AuditCheck, AuditCheckpoint, AuditDamage, AuditVerdict};
use crate::{Error, Result, Tenant};

/// A checkpoint, and what a finding calls it.
type Named = (AuditCheckpoint, &'static str);

pub(super) struct Verifier {
    /// The one chain that the rows come from, unless they are the whole audit.
    tenant: Option<Tenant>,
    public_keys: Vec<String>,
    signed: Option<AuditCheckpoint>,
    /// The checkpoints that the rows have not reached yet, by tenant and length.
    ahead: BTreeMap<(Option<String>, i64), Vec<Named>>,
    /// The last place and hash in each tenant's chain.
    chains: HashMap<Option<String>, (i64, String)>,
    /// The last number, and the hash over all chains up to it.
    total: (i64, String),
    rows: i64,
    erased: i64,
    pub erasures: Erasures,
    damage: Vec<AuditDamage>,
}

impl Verifier {
    /// `signed` is upkeep's last checkpoint, as read before the rows.
    pub fn new(check: &AuditCheck, tenant: Option<Tenant>, signed: Option<AuditCheckpoint>) -> Result<Self> {
        for saved in &check.checkpoints {
            if tenant.is_some() && saved.tenant != tenant {
                return Err(Error::invalid("checkpoint", "must be of the same tenant as the export"));
            }
            if saved.signature.is_some() && !saved.signature_fits() {
                return Err(Error::invalid("checkpoint", "does not match its own signature, so it was edited"));
            }
        }
        let saved = check.checkpoints.iter().map(|saved| (saved.clone(), "the saved checkpoint"));
        let mut ahead = BTreeMap::<_, Vec<_>>::new();
        for (checkpoint, name) in saved.chain(signed.clone().map(|signed| (signed, "the signed checkpoint"))) {
            if checkpoint.rows != 0 {
                let tenant = checkpoint.tenant.as_ref().map(ToString::to_string);
                ahead.entry((tenant, checkpoint.rows)).or_default().push((checkpoint, name));
            }
        }
        Ok(Self {
            tenant,
            public_keys: check.public_keys.clone(),
            ahead,
            signed,
            chains: HashMap::new(),
            total: (0, START.into()),
            rows: 0,
            erased: 0,
            erasures: Erasures::default(),
            damage: Vec::new(),
        })
    }

    /// The number of the last row.
    pub fn number(&self) -> i64 {
        self.total.0
    }

    pub fn next(&mut self, link: &Link) {
        let order = self.rows;
        let finding = |problem: &str| AuditDamage {
            id: Some(link.id),
            tenant: link.tenant.clone(),
            place: Some(link.place),
            problem: problem.into(),
            order,
        };
        if let Some(problem) = self.problem_with(link) {
            self.found(finding(&problem));
        }
        if let Some(record) = link.erased_by {
            self.erased += 1;
            self.erasures.claim(link, record, || finding("has lost its text, and no erasure on record covers it."));
        }
        if link.action == "erase_text" {
            self.erasures.record(link.id, link.tenant.clone(), link.subject);
        }

        self.rows += 1;
        self.chains.insert(link.tenant.clone(), (link.place, link.hash.0.clone()));
        self.total = (link.number.unwrap_or(self.rows), extended(&self.total.1, &link.hash));
        for reached in
            link.tenant.clone().map(|tenant| (Some(tenant), link.place)).into_iter().chain([(None, self.total.0)])
        {
            for (checkpoint, name) in self.ahead.remove(&reached).unwrap_or_default() {
                self.compare(&checkpoint, name);
            }
        }
    }

    fn problem_with(&self, link: &Link) -> Option<String> {
        let (place, previous) =
            self.chains.get(&link.tenant).map_or((0, START), |(place, hash)| (*place, hash.as_str()));
        let (place, number) = (place.saturating_add(1), self.number().saturating_add(1));
        Some(if self.tenant.as_ref().is_some_and(|tenant| Some(tenant.as_str()) != link.tenant.as_deref()) {
            "belongs to another tenant than the export.".into()
        } else if link.place != place {
            format!("stands where place {place} should: a row was removed, inserted or moved.")
        } else if link.hash_after(previous) != link.hash.0 {
            "does not match its hash: it was changed or moved, or the row before it was.".into()
        } else if !link.text_fits() {
            "does not have the text that was sealed.".into()
        } else if self.tenant.is_none() && link.number != Some(number) {
            format!("stands where number {number} should: a row of some tenant was removed, inserted or moved.")
        } else {
            return None;
        })
    }

    /// Requires the rows so far to end where the checkpoint does.
    fn compare(&mut self, checkpoint: &AuditCheckpoint, name: &str) {
        let end = match &checkpoint.tenant {
            Some(tenant) => self.chains.get(&Some(tenant.to_string())),
            None => Some(&self.total),
        };
        let (rows, hash) = end.cloned().unwrap_or((0, START.into()));
        let chain = checkpoint.tenant.as_ref().map_or("The audit".into(), |tenant| format!("The chain of {tenant}"));
        let covered = checkpoint.rows;
        if rows < covered {
            self.wrong(format!("{chain} ends at row {rows}, and {name} covers {covered}: its end was cut off."));
        } else if rows != covered || hash != checkpoint.hash {
            self.wrong(format!("{chain} does not match {name}: rows up to row {covered} were rewritten or added."));
        }
    }

    /// Notes a finding about the row that comes next.
    pub fn found(&mut self, damage: AuditDamage) {
        if self.damage.len() < AuditVerdict::MAX_DAMAGE {
            self.damage.push(AuditDamage { order: self.rows, ..damage });
        }
    }

    /// Notes a finding that names no row.
    pub fn wrong(&mut self, problem: String) {
        self.found(AuditDamage { id: None, tenant: None, place: None, problem, order: 0 });
    }

    fn check_signature(&mut self, checkpoint: &AuditCheckpoint) {
        let key = checkpoint.public_key.clone().unwrap_or_default();
        if !checkpoint.signature_fits() {
            self.wrong("The signed checkpoint does not match its signature.".into());
        } else if !self.public_keys.is_empty() && !self.public_keys.contains(&key) {
            self.wrong(format!(
                "The checkpoint was signed by the key {key}, which is not one of yours. After a rotation, give the \
                 earlier key too."
            ));
        }
    }

    /// `end` is where the source itself says that the rows end. It is `None` if the source broke off.
    pub fn finish(mut self, end: Option<AuditCheckpoint>) -> AuditVerdict {
        let own_end =
            end.clone().map(|end| (AuditCheckpoint { tenant: self.tenant.clone(), ..end }, "its own last hash"));
        for (checkpoint, name) in std::mem::take(&mut self.ahead).into_values().flatten().chain(own_end) {
            self.compare(&checkpoint, name);
        }

        // Any process with the key signs where an export ends. Only upkeep's checkpoint continues an earlier one, so
        // only that vouches for the whole audit.
        let signed_end = end.clone().filter(|end| end.signature.is_some());
        let signed = match &self.tenant {
            Some(tenant) => signed_end.clone().filter(|end| end.tenant.as_ref() == Some(tenant)),
            None => self.signed.take().filter(|signed| signed.signed_since.is_some() && signed.tenant.is_none()),
        };
        for checkpoint in signed.iter().chain(signed_end.iter().filter(|end| signed.as_ref() != Some(end))) {
            self.check_signature(checkpoint);
        }
        let with_key = !self.public_keys.is_empty();
        if with_key && signed.is_none() && self.rows > 0 {
            self.wrong("There is no signed checkpoint: it was removed, or Postroom runs without the key.".into());
        }

        let Self { mut damage, erasures, rows, erased, .. } = self;
        damage.extend(erasures.uncovered());
        damage.sort_by_key(|damage| damage.order);
        damage.truncate(AuditVerdict::MAX_DAMAGE);
        AuditVerdict { damage, rows, erased, end, signed, with_key }
    }
}
