//! Adds to the handlers' own descriptions what all of them have in common.

use postroom::Kind;
use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn, PathItem};
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{
    Content, KnownFormat, ObjectBuilder, OpenApi, Ref, RefOr, Required, ResponseBuilder, SchemaFormat, Type,
};

use super::Problem;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Postroom", description = "Post messages to the inbox, and operate the inbox and the outbox."),
    components(schemas(Problem)),
    security(("key" = [])),
)]
struct Preamble;

pub fn document(routes: OpenApi) -> OpenApi {
    let mut document = <Preamble as utoipa::OpenApi>::openapi().merge_from(routes);
    let bearer = SecurityScheme::Http(HttpBuilder::new().scheme(HttpAuthScheme::Bearer).build());
    document.components.get_or_insert_default().add_security_scheme("key", bearer);

    let problem = ResponseBuilder::new()
        .description("A problem. 429 and 503 come with Retry-After.")
        .content("application/problem+json", Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    for (path, item) in &mut document.paths.paths {
        for operation in operations(item) {
            for response in operation.responses.responses.values_mut() {
                if let RefOr::T(response) = response
                    && response.description.is_empty()
                {
                    response.description = "Success".into();
                }
            }
            operation.responses.responses.insert("default".into(), problem.clone().into());
            let in_path = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
            operation
                .parameters
                .get_or_insert_default()
                .splice(..0, in_path.map(|name| path_parameter(name).build().into()));
        }
    }
    document
}

/// Gives the operations that receipts and events share the names and parameters of one kind.
pub fn name_for_kind(routes: &mut OpenApi, kind: Kind) {
    let foreign = match kind {
        Kind::Receipt => "destination",
        Kind::Event => "consumer",
    };
    for operation in routes.paths.paths.values_mut().flat_map(operations) {
        operation.operation_id = operation.operation_id.take().map(|id| format!("{kind}s_{id}"));
        operation.tags = Some(vec![format!("{kind}s")]);
        if let Some(parameters) = &mut operation.parameters {
            parameters.retain(|parameter| !matches!(parameter, RefOr::T(parameter) if parameter.name == foreign));
        }
    }
}

fn operations(item: &mut PathItem) -> impl Iterator<Item = &mut Operation> {
    [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete].into_iter().flatten()
}

fn path_parameter(name: &str) -> ParameterBuilder {
    let schema = match name {
        "id" | "run" => {
            ObjectBuilder::new().schema_type(Type::String).format(Some(SchemaFormat::KnownFormat(KnownFormat::Uuid)))
        }
        "number" => ObjectBuilder::new().schema_type(Type::Integer),
        _ => ObjectBuilder::new().schema_type(Type::String).min_length(Some(1)),
    };
    ParameterBuilder::new().name(name).parameter_in(ParameterIn::Path).required(Required::True).schema(Some(schema))
}
