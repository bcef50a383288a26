//! Accepts clients, and answers their commands.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::hooks::Client;
use crate::resp::{self, Reply};
use crate::store::{DEFAULT_USER, Store};

pub async fn accept(listener: TcpListener, store: Store) {
    let (store, mut id) = (Arc::new(store), 0);
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // Out of descriptors, until some client leaves.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        id += 1;
        let client = Client {
            id,
            user: DEFAULT_USER.into(),
            address: peer.ip(),
            groups: store.groups_of(DEFAULT_USER),
        };
        tokio::spawn(answer(stream, client, store.clone()));
    }
}

async fn answer(stream: TcpStream, mut client: Client, store: Arc<Store>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = BufReader::new(stream);
    loop {
        let reply = match resp::command(&mut stream).await {
            Ok(Some(words)) => store.execute(&mut client, &words).await,
            Ok(None) => return Ok(()),
            Err(error) => {
                let reply = Reply::Error(format!("ERR Protocol error: {error}"));
                return stream.write_all(&reply.encode()).await;
            }
        };
        let reply = reply.unwrap_or_else(|error| Reply::Error(error.to_string()));
        stream.write_all(&reply.encode()).await?;
    }
}
