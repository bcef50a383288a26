use lsm_core::Inspect;

#[derive(Inspect)]
struct Tree {
    children: Vec<Tree>,
}

#[derive(Inspect)]
enum Chain {
    Link(Option<Box<Self>>),
}

#[derive(Inspect)]
struct Quoted {
    #[inspect(with = "secs")]
    ttl: u64,
}

#[derive(Inspect)]
struct Torn {
    #[inspect(skip)]
    #[inspect(with = str::len)]
    password: String,
}

#[derive(Inspect)]
enum Login {
    #[inspect(skip)]
    Password(String),
}

fn main() {}
