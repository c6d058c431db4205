/// The database roles that Postroom's own transactions run as.
#[derive(Clone, Copy, Debug)]
pub(crate) enum DbRole {
    Worker,
    Console,
    Overview,
    Auth,
    Portal,
}

impl DbRole {
    pub fn name(self, prefix: &str) -> String {
        let suffix = match self {
            Self::Worker => "worker",
            Self::Console => "console",
            Self::Overview => "overview",
            Self::Auth => "auth",
            Self::Portal => "portal",
        };
        format!("{prefix}_{suffix}")
    }
}
