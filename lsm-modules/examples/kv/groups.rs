//! Who is in which group.

use std::str::FromStr;

/// The value of one `--group`, such as `ops=ann,bob`.
#[derive(Clone)]
pub struct Group {
    pub name: String,
    users: Vec<String>,
}

impl Group {
    pub fn has(&self, user: &str) -> bool {
        self.users.iter().any(|member| member == user)
    }
}

impl FromStr for Group {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, users) = text.split_once('=').ok_or("write it as ops=ann,bob")?;
        let users = users.split(',').map(str::trim).filter(|u| !u.is_empty());
        Ok(Self {
            name: name.trim().into(),
            users: users.map(Into::into).collect(),
        })
    }
}
