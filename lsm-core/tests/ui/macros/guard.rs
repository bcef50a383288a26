use lsm_core::guard;

#[guard]
fn no_call() -> Result<(), ()> { Ok(()) }

#[guard(Security::file_open)]
fn not_called() -> Result<(), ()> { Ok(()) }

#[guard(Security::file_open(0), Security::file_open(1))]
fn two_calls() -> Result<(), ()> { Ok(()) }

#[guard(Security::file_open(0))]
fn no_result() {}

trait Files {
    #[guard(Security::file_open(0))]
    fn no_body(&self) -> Result<(), ()>;
}

#[guard(Security::login(0).await)]
fn cannot_await() -> Result<(), ()> { Ok(()) }

#[guard(Security::open(path))]
#[guard(Security::login().await)]
fn in_parts((path, _): (String, Permit)) -> impl Future<Output = Result<(), ()>> {}

#[track_caller]
#[guard(Security::login().await)]
fn tracked() -> impl Future<Output = Result<(), ()>> {}

struct Permit;
type Pin<T> = std::pin::Pin<T>;
type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

trait Service {
    type Future;
    fn call(&mut self, path: String) -> Self::Future;
}

impl Service for Permit {
    type Future = BoxFuture<'static, Result<(), ()>>;

    #[guard(Security::request(&path).await)]
    fn call(&mut self, path: String) -> Self::Future {
        let mut inner = self.clone();
        Box::pin(async move { inner.call(path).await })
    }
}

impl Permit {
    #[guard(self.hooks().login().await)]
    fn spelt_out(&self) -> Pin<Box<dyn Future<Output = Result<(), ()>> + Send>> {}

    #[guard(Security::login().await)]
    fn alias(&self) -> BoxFuture<'static, Result<(), ()>> { self.run() }
}

fn main() {}
