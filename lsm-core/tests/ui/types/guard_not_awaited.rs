use lsm_core::{guard, hooks};

#[hooks(Security)]
trait Hooks {
    async fn login(&self, user: &str) -> Result<(), u8>;
}

#[guard(Security::login(user))]
async fn plain(user: &str) -> Result<(), u8> { Ok(()) }

#[guard(Security::login(user))]
fn opaque(user: &str) -> impl Future<Output = Result<(), u8>> { async { Ok(()) } }

#[guard(Security::login(user))]
fn boxed(user: &str) -> std::pin::Pin<Box<dyn Future<Output = Result<(), u8>>>> { Box::pin(async { Ok(()) }) }

#[async_trait::async_trait]
trait Sessions {
    #[guard(Security::login(user))]
    async fn open(&self, user: &str) -> Result<(), u8> { Ok(()) }
}

fn main() {}
