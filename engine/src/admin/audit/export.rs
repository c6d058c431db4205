//! The audit as a file.

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde_json::Value;

use crate::admin::{Admin, AuditEntry, AuditFilter, Role};
use crate::words::words;
use crate::{DbRole, Id, Result};

const CHUNK: i32 = 1000;
const COLUMNS: [&str; 17] = [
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
        self.note_export(&filter, format).await?;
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
        let chunk = match format {
            Format::Csv => csv(&entries, before.is_none()),
            Format::JsonLines => {
                entries.iter().flat_map(|entry| format!("{}\n", serde_json::json!(entry)).into_bytes()).collect()
            }
        };
        Ok((chunk.into(), entries.get(CHUNK as usize - 1).map(|last| last.id)))
    }

    /// One row in each tenant whose audit leaves, or one row of no tenant if all of them do.
    async fn note_export(&self, filter: &AuditFilter, format: Format) -> Result<()> {
        let tenants = filter.tenant.as_ref().map(|tenant| vec![tenant]).or(self.principal().tenants_with(Role::Viewer));
        let mut tx = self.write_as(DbRole::Auth).await?;
        sqlx::query(
            "insert into postroom.audit (tenant, action, detail)
             select distinct tenant, 'export_audit', $2 from unnest(coalesce($1, array[null])) tenant",
        )
        .bind(tenants.map(|tenants| tenants.iter().map(|tenant| tenant.as_str()).collect::<Vec<_>>()))
        .bind(format)
        .execute(&mut *tx)
        .await?;
        Ok(tx.commit().await?)
    }
}

fn csv(entries: &[AuditEntry], with_header: bool) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    let header = with_header.then(|| COLUMNS.map(String::from));
    let rows =
        entries.iter().map(|entry| serde_json::json!(entry)).map(|entry| COLUMNS.map(|column| cell(&entry[column])));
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
