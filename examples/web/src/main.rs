//! `cargo run -p web -- cors,quota,reserved` serves on a free port of this machine.

use tokio::net::TcpListener;
use web::{glue, routes::routes};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stack = glue::boot(&std::env::args().nth(1).unwrap_or_default())?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!(
        "{}\nserving http://{}",
        stack.report(),
        listener.local_addr()?
    );
    Ok(glue::serve(listener, routes(), stack).await?)
}
