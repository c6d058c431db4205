/// A type that `admin` returns: serializable, described in OpenAPI with that feature, and free to gain fields
/// or variants.
macro_rules! model {
    ($($item:item)+) => {
        $(
            #[derive(Clone, Debug, serde::Serialize)]
            #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
            #[non_exhaustive]
            $item
        )+
    };
}

/// A setter for each optional field of a request. It takes a value, or an `Option` of one.
macro_rules! setters {
    ($($field:ident: $type:ty),+ $(,)?) => {
        $(
            #[doc = concat!("Sets [`", stringify!($field), "`](Self#structfield.", stringify!($field), ").")]
            #[must_use]
            pub fn $field(mut self, $field: impl Into<Option<$type>>) -> Self {
                self.$field = $field.into();
                self
            }
        )+
    };
}

pub(super) use {model, setters};
