use lsm_core::hooks;

#[hooks(Security)]
trait Hooks {
    fn default_body(&self) -> Result<(), ()> { Err(()) }
    fn future(&self) -> impl Future<Output = Result<(), ()>>;
    fn generic<T>(&self, value: &T);
    fn anonymous(&self, value: impl Copy);
    fn exclusive(&mut self);
    fn no_receiver();
    fn boolean(&self) -> bool;
    unsafe fn dangerous(&self);
    #[cfg_attr(true, cfg(unix))]
    fn conditional(&self, #[cfg(unix)] uid: u32);
    const LIMIT: usize;
    more_hooks!();
}

#[hooks(Generic)]
trait GenericHooks<T> {}

#[hooks]
trait Unnamed {}

#[hooks(Early, before_boot = deny)]
trait EarlyHooks {}

#[hooks(Misplaced)]
struct NotATrait;

#[hooks(Untyped, builtin("jail"))]
trait UntypedHooks {}

#[hooks(Decorated, builtin(#[inline] Jail))]
trait DecoratedHooks {}

#[hooks(Misspelt)]
trait MisspeltHooks {
    #[hook(likely)]
    fn open(&self);
}

#[hooks(Awaited)]
trait AwaitedHooks {
    #[hook(unlikely)]
    async fn open(&self);
}

#[hooks(Leaky)]
trait LeakyHooks {
    fn login(&self, #[inspect(hide)] password: &str);
}

#[hooks(Ambiguous)]
trait AmbiguousHooks {
    #[inspect(skip)]
    fn login(&self, password: &str);
}

#[hooks(Torn)]
trait TornHooks {
    fn login(&self, #[inspect(skip)] #[inspect(debug)] password: &str);
}

fn main() {}
