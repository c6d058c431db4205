//! The audit as a file.

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;
use serde_json::Value;

use crate::admin::{Admin, AuditFilter, Role};
use crate::words::words;
use crate::{DbRole, Id, Result, Tenant};

const CHUNK: i32 = 1000;
const COLUMNS: [&str; 19] = [
    "at",
    "tenant",
    "actor",
    "channel",
    "action",
    "reason",
    "kind",
    "queue",
    "message_id",
    "subject",
    "version_before",
    "version_after",
    "request_id",
    "result",
    "run",
    "detail",
    "id",
    "login",
    "event",
];

words! {
    /// An export's file format.
    #[non_exhaustive]
    Format as "format" {
        /// RFC 4180, with a header row. A cell that a spreadsheet would read as a formula starts with `'`.
        Csv = "csv",
        /// One JSON object per line.
        JsonLines = "jsonl",
    }
}

impl Format {
    /// For a `Content-Type` header.
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::JsonLines => "application/jsonl",
        }
    }

    /// One chunk of an export. Only CSV has `columns`, which its first chunk names.
    pub(in crate::admin) fn encode<const N: usize>(
        self,
        rows: &[impl Serialize],
        columns: [&str; N],
        first: bool,
    ) -> Bytes {
        let rows = rows.iter().map(|row| serde_json::json!(row));
        match self {
            Self::Csv => csv(rows, columns, first).into(),
            Self::JsonLines => rows.flat_map(|row| format!("{row}\n").into_bytes()).collect(),
        }
    }
}

impl Admin {
    /// Every matching audit row, newest first, in chunks that each take one short transaction. The
    /// export is itself audited, before the first chunk.
    ///
    /// A refusal comes at once, while a response's status can still tell of it. After an error in the
    /// stream, break the response off, so that a part cannot pass for the whole.
    pub async fn export_audit(
        &self,
        filter: AuditFilter,
        format: Format,
    ) -> Result<impl Stream<Item = Result<Bytes>> + Send + use<>> {
        let (first, next) = self.chunk(&filter, format, None).await?;
        let detail: Vec<_> = std::iter::once(format.to_string()).chain(filter.describe()).collect();
        self.note_export("export_audit", filter.tenant.as_ref(), &detail.join(", ")).await?;
        let rest = stream::try_unfold((self.clone(), filter, next), move |(admin, filter, before)| async move {
            if before.is_none() {
                return Ok(None);
            }
            let (chunk, next) = admin.chunk(&filter, format, before).await?;
            Ok(Some((chunk, (admin, filter, next))))
        });
        Ok(stream::iter([Ok(first)]).chain(rest))
    }

    /// With the cursor of the next one, if there may be one.
    async fn chunk(&self, filter: &AuditFilter, format: Format, before: Option<Id>) -> Result<(Bytes, Option<Id>)> {
        let entries = filter.fetch(self, self.read_within(filter.tenant.as_ref()).await?, before, CHUNK).await?;
        Ok((format.encode(&entries, COLUMNS, before.is_none()), entries.get(CHUNK as usize - 1).map(|last| last.id)))
    }

    /// One row in each tenant whose rows leave, or one row of no tenant if all of them do.
    pub(in crate::admin) async fn note_export(
        &self,
        action: &str,
        tenant: Option<&Tenant>,
        detail: &str,
    ) -> Result<()> {
        let tenants = tenant.map(|tenant| vec![tenant]).or(self.principal().tenants_with(Role::Viewer));
        let mut tx = self.write_as(DbRole::Auth).await?;
        sqlx::query(
            "insert into postroom.audit (tenant, action, detail)
             select distinct tenant, $2, $3 from unnest(coalesce($1, array[null])) tenant",
        )
        .bind(tenants.map(|tenants| tenants.iter().map(|tenant| tenant.as_str()).collect::<Vec<_>>()))
        .bind(action)
        .bind(detail)
        .execute(&mut *tx)
        .await?;
        Ok(tx.commit().await?)
    }
}

fn csv<const N: usize>(rows: impl Iterator<Item = Value>, columns: [&str; N], with_header: bool) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    let header = with_header.then(|| columns.map(String::from));
    let rows = rows.map(|row| columns.map(|column| cell(&row[column])));
    for row in header.into_iter().chain(rows) {
        writer.write_record(row).expect("writing to memory cannot fail");
    }
    writer.into_inner().expect("writing to memory cannot fail")
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text)
            if text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']) =>
        {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
