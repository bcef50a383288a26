use lsm_core::hooks;

mod library {
    #[lsm_core::hooks(Http)]
    pub trait HttpHooks {
        fn request(&self, path: &str) -> Result<(), ()>;
    }

    #[lsm_core::hooks(Kv)]
    pub trait KvHooks {}

    pub trait Both: std::fmt::Debug + HttpHooks + KvHooks {}
}

use library::KvHooks as Renamed;

#[hooks(ByPath)]
trait ByPathHooks: Send + library::HttpHooks {}

#[hooks(ByAlias)]
trait ByAliasHooks: Renamed {}

#[hooks(ByWhere)]
trait ByWhereHooks
where
    Self: Sync + Renamed,
{
}

#[hooks(Indirect)]
trait IndirectHooks: library::Both {}

fn main() {}
