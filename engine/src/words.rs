/// An enum that is one word in JSON, in SQL and on a command line. Parsing ignores case, and its error
/// names the field and the choices.
macro_rules! words {
    (
        $(#[$doc:meta])*
        $name:ident as $field:literal { $($(#[$variant_doc:meta])* $variant:ident = $word:tt,)+ }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize, sqlx::Type)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(try_from = "String")]
        #[sqlx(type_name = "text")]
        pub enum $name {
            $(
                $(#[$variant_doc])*
                #[serde(rename = $word)]
                #[sqlx(rename = $word)]
                $variant,
            )+
        }

        impl $name {
            /// Every value, in order.
            pub const ALL: [Self; [$($word),+].len()] = [$(Self::$variant),+];

            /// The word for this value.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(word: &str) -> $crate::Result<Self> {
                let found = Self::ALL.into_iter().find(|value| value.as_str().eq_ignore_ascii_case(word));
                found.ok_or_else(|| $crate::Error::invalid($field, format!("must be one of {}", [$($word),+].join(", "))))
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::Error;

            fn try_from(word: String) -> $crate::Result<Self> {
                word.parse()
            }
        }
    };
}

pub(crate) use words;
