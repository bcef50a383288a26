//! Trying rules on a log that was written earlier.

mod gather;
mod line;
mod links;

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, Read};
use std::sync::Arc;

use lsm_core::Stack;

use super::filter::{self, Filter};
use super::rules::Action;
use super::{Error, RuleSet};
use crate::Security;
use crate::record::RecordType;
use gather::{Event, Outcome};
use links::{Links, Sighting};

/// Linux's longest record is under 9,000 bytes, and enrichment about doubles it.
const MAX_LINE_BYTES: u64 = 64 << 10;
/// Events interleave, and `auditd` does not store their end marks. An event is over this many lines
/// after its first, which bounds the memory that a log of any length needs.
const WINDOW_LINES: u64 = 10_000;
/// The files of an event that are examined for links, each at the cost of judging it again. A
/// rename has five.
const MAX_FILES: usize = 16;

/// Streams an `audit.log` through rules, and yields the events that would be recorded, in order.
///
/// Paths match by their text alone. A malformed line yields an `InvalidData` error that gives its
/// number, and the replay goes on; any other error ends it.
pub struct Replay<R> {
    log: Option<R>,
    filter: Filter,
    /// The filter if every `always` watch held a path, and if every `never` watch did.
    extremes: Vec<Filter>,
    links: Option<Links>,
    unjudged: u64,
    stack: Stack<Security>,
    line: u64,
    buffer: Vec<u8>,
    /// The open events, oldest first, and their contents by node and stamp.
    order: VecDeque<Arc<str>>,
    open: HashMap<Arc<str>, Open>,
}

struct Open {
    first_line: u64,
    serial: u64,
    ended: bool,
    event: Event,
}

/// An event that would be recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replayed {
    /// Its serial number in the log.
    pub serial: u64,
    /// The keys of the rule that matched.
    pub keys: Vec<String>,
    /// Whether a call is recorded. If not, the event is one that needs no rule and that no rule
    /// drops, such as a login or a lone AVC.
    pub has_call: bool,
}

impl<R: BufRead> Replay<R> {
    /// Prepares to read `log`, in auditd's raw or enriched format. It looks the watched paths up
    /// on this machine, to know their files under other names.
    ///
    /// # Errors
    ///
    /// [`Error::Stack`].
    pub fn new(rules: &RuleSet, log: R) -> Result<Self, Error> {
        Ok(Self {
            log: Some(log),
            filter: filter::compile(rules, &|_| None).0,
            extremes: [Action::Always, Action::Never]
                .into_iter()
                .filter_map(|action| rules.watching_everything(action))
                .map(|rules| filter::compile(&rules, &|_| None).0)
                .collect(),
            links: Links::new(rules),
            unjudged: 0,
            stack: Stack::builder().build()?,
            line: 0,
            buffer: Vec::new(),
            order: VecDeque::new(),
            open: HashMap::new(),
        })
    }

    /// How many events so far could not be judged: a watch might change the outcome, and the log
    /// does not say where a file was, as for a name under a directory descriptor or one that shows
    /// signs of a link. Such an event goes by the names that the log has.
    pub fn unjudged(&self) -> u64 {
        self.unjudged
    }

    /// Whether the outcome would be another if a file was where it may have been.
    fn is_in_doubt(&self, event: &Event, outcome: &Outcome<'_>, files: &[Sighting]) -> bool {
        let Some(links) = &self.links else {
            return false;
        };
        let differs = |filter, renamed| event.judge(filter, &self.stack, renamed) != *outcome;
        let differs_as = |file: &Sighting, name| differs(&self.filter, Some((file.item, name)));
        let files = &files[..files.len().min(MAX_FILES)];
        let mut could_be_anywhere = event.has_unknown_path()
            || (*outcome != Outcome::Call(&event.logged_keys)
                && links.was_caught_elsewhere(&event.logged_keys, files));
        for file in files {
            let follows_symlink = links.follows_symlink(file);
            could_be_anywhere |= follows_symlink;
            if (follows_symlink && differs_as(file, b""))
                || (links.watched_name(file)).is_some_and(|name| differs_as(file, name))
            {
                return true;
            }
        }
        could_be_anywhere && (self.extremes.iter()).any(|extreme| differs(extreme, None))
    }

    /// Takes the oldest event, if no more of it can come.
    fn finished(&mut self) -> Option<Open> {
        let oldest = self.open.get(self.order.front()?)?;
        let over =
            oldest.ended || self.log.is_none() || self.line - oldest.first_line >= WINDOW_LINES;
        over.then(|| self.open.remove(&self.order.pop_front()?))?
    }

    fn read_line(&mut self, mut log: R) -> io::Result<()> {
        self.buffer.clear();
        self.line += 1;
        let length = (log.by_ref().take(MAX_LINE_BYTES)).read_until(b'\n', &mut self.buffer)?;
        let added = match length as u64 {
            0 => return Ok(()),
            MAX_LINE_BYTES => {
                Err("the line is 64 KiB or longer, so this is not an audit log".into())
            }
            _ => {
                self.log = Some(log);
                self.add_line()
            }
        };
        added.map_err(|cause: String| {
            let message = format!("line {}: {cause}", self.line);
            io::Error::new(io::ErrorKind::InvalidData, message)
        })
    }

    fn add_line(&mut self) -> Result<(), String> {
        let text = line::text(&self.buffer)?;
        let Some(line) = line::parse(&text)? else {
            return Ok(());
        };
        let name = format!("{} {}", line.event.0, line.event.1);
        let open = self.open.entry(name.into()).or_insert_with_key(|name| {
            self.order.push_back(Arc::clone(name));
            Open {
                first_line: self.line,
                serial: line.serial,
                ended: false,
                event: Event::default(),
            }
        });
        open.ended |= line.kind == Some(RecordType::EOE);
        (line.kind).map_or(Ok(()), |kind| open.event.add(kind, &line.fields))
    }
}

impl<R: BufRead> Iterator for Replay<R> {
    type Item = io::Result<Replayed>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let Some(Open { serial, event, .. }) = self.finished() else {
                let log = self.log.take()?;
                match self.read_line(log) {
                    Ok(()) => continue,
                    Err(error) => return Some(Err(error)),
                }
            };
            let outcome = event.judge(&self.filter, &self.stack, None);
            let files = self.links.as_ref().map_or_else(Vec::new, |_| event.files());
            if self.is_in_doubt(&event, &outcome, &files) {
                self.unjudged += 1;
            }
            if let Some(links) = &mut self.links {
                files.into_iter().for_each(|file| links.learn(file));
            }
            let (keys, has_call) = match outcome {
                Outcome::Dropped => continue,
                Outcome::Call(keys) => (keys, true),
                Outcome::Other => ("", false),
            };
            return Some(Ok(Replayed {
                serial,
                keys: keys.split_terminator('\x01').map(Into::into).collect(),
                has_call,
            }));
        }
    }
}

impl<R> std::fmt::Debug for Replay<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (f.debug_struct("Replay").field("line", &self.line)).finish_non_exhaustive()
    }
}
