use crate::{Error, Result};

/// Finds an application's function of one `argument`, which the current role may execute. Returns its name
/// as the catalog quotes it, so that the configured text never becomes SQL.
pub(crate) async fn find_function(
    executor: impl sqlx::PgExecutor<'_>,
    configured: &str,
    argument: &str,
) -> Result<String> {
    let signature = format!("{configured}({argument})");
    let find = sqlx::query_as::<_, (String, bool, String)>(
        "select format('%s.%I', pronamespace::regnamespace, proname), has_function_privilege(oid, 'execute'),
                current_user::text
         from pg_proc
         where oid = to_regprocedure($1) and prokind = 'f'",
    );
    let problem = match find.bind(&signature).fetch_optional(executor).await.map_err(Error::from) {
        Ok(Some((name, true, _))) => return Ok(name),
        Ok(Some((name, false, role))) => format!("\"{role}\" may not execute {name}; GRANT EXECUTE to it"),
        Ok(None) => format!("there is no function {signature}; create it first"),
        // A name that does not parse raises, and so does a schema that the role may not use.
        Err(error @ Error::Database(_)) => format!("cannot look up the function {configured}: {error}"),
        Err(error) => return Err(error),
    };
    Err(Error::Setup(problem))
}
