//! What arithmetic makes of a pointer, and the comparisons that mean the same as in Linux.

use super::Tracer;
use super::budget::Followed;
use super::missing::Missing;
use super::value::{Join, Number, Pointer, Region, Span, Value};
use crate::bpf::isa::insn::{AluOp, Condition};
use crate::bpf::size::Size;

/// `IS_ERR` looks for a pointer this far below zero, at most. No address is there.
const ERRORS: i64 = 4096;

impl Tracer<'_> {
    pub(super) fn alu(&mut self, op: AluOp, size: Size, a: &Value, b: &Value) -> Followed<Value> {
        let mut result = self.compute(op, size, a, b)?;
        result.taint.missing = Missing::alu(op, size, a.bits(), b.bits());
        Ok(result)
    }

    fn compute(&mut self, op: AluOp, size: Size, a: &Value, b: &Value) -> Followed<Value> {
        let is_move = matches!(op, AluOp::Mov | AluOp::MovSigned(_));
        let (a, is_wide) = (if is_move { &Value::ZERO } else { a }, size == Size::Double);
        let number = a.number.alu(op, size, b.number);
        let (scrambled, mut taint) = (
            a.scrambled().taint.or(b.scrambled().taint),
            a.taint.or(b.taint),
        );
        let shifts = matches!(
            op,
            AluOp::ShiftLeft | AluOp::ShiftRight | AluOp::SignedShiftRight
        );
        let is_local = |pointer: Pointer| matches!(pointer.region, Region::Frame(_));
        // A compiler that knows a variable's alignment adds to its address in this way.
        let adds_by_or = a.is_address() && a.addresses().all(is_local) && b.number.most() < 8;
        let pointers = match op {
            AluOp::Mov if is_wide => return Ok(b.clone()),
            AluOp::Add | AluOp::Sub if is_wide => self.sum(op, a, b)?,
            AluOp::Or if is_wide && adds_by_or => self.sum(AluOp::Add, a, b)?,
            AluOp::Or if is_wide && scrambled.address_bits => {
                (taint.nullness, taint.parameter) = (true, false);
                return Ok(Value::tainted(Number::ANY, taint));
            }
            _ if scrambled.address_bits => None,
            // These widen an offset, or index with one.
            _ if is_move => Some(b.pointers().to_vec()),
            _ if shifts && b.number == Number::Exactly(32) => Some(a.pointers().to_vec()),
            AluOp::Add => self.sum(op, a, b)?,
            _ => None,
        };
        let Some(pointers) = pointers.filter(|_| !taint.nullness) else {
            return Ok(Value::tainted(number, scrambled));
        };
        let is_constant = |value: &Value| matches!(value.number, Number::Exactly(_));
        taint.parameter &= op == AluOp::Add && is_wide && (is_constant(a) || is_constant(b));
        Ok(Value::tainted(number, taint).pointing(pointers, Join::Exactly))
    }

    /// The pointers of a sum or a difference. `None` if it is a number that depends on an address.
    fn sum(&mut self, op: AluOp, a: &Value, b: &Value) -> Followed<Option<Vec<Pointer>>> {
        self.budget.spend(a.pointers().len() * b.pointers().len())?;
        let moved = |base: &Value, by: Span| base.pointers().iter().map(|p| p.moved(by)).collect();
        let (base, other) = match b.is_address() || a.pointers().is_empty() {
            true => (b, a),
            false => (a, b),
        };
        Ok(match op {
            AluOp::Sub if b.is_address() => {
                (a.is_address() && self.unrelated(a, b, false).is_none()).then(Vec::new)
            }
            // As `container_of` does, it goes back from a field to the start of its struct.
            AluOp::Sub if !b.pointers().is_empty() => {
                let back = |p: Pointer| p.moved(Span::of(b.number).negated());
                Some(a.addresses().map(back).map(Pointer::unnamed).collect())
            }
            AluOp::Sub => Some(moved(a, Span::of(b.number).negated())),
            _ if other.is_address() => None,
            _ if other.pointers().is_empty() => Some(moved(base, Span::of(other.number))),
            _ => Some(self.fields(base, other)),
        })
    }

    pub(super) fn compare(
        &mut self,
        test: Condition,
        size: Size,
        a: &Value,
        b: &Value,
    ) -> Followed {
        self.budget.spend(a.pointers().len() * b.pointers().len())?;
        self.take_as_checked(a);
        self.take_as_checked(b);
        let op = match test {
            Condition::AnyBit => AluOp::And,
            _ => AluOp::Xor,
        };
        self.take_as_known(Missing::alu(op, size, a.bits(), b.bits()));
        if !a.shows_address() && !b.shows_address() {
            return Ok(());
        }
        let is_whole = size == Size::Double && !a.taint.or(b.taint).address_bits;
        let is_allowed = match (a.shows_address(), b.shows_address()) {
            _ if !is_whole || test == Condition::AnyBit => false,
            (true, false) => tests_for_null(a, b.number, test, |p, n| test.holds(size, p, n)),
            (false, _) => tests_for_null(b, a.number, test, |p, n| test.holds(size, n, p)),
            _ if a.taint.or(b.taint).nullness => false,
            _ => {
                let is_equality = matches!(test, Condition::Equal | Condition::NotEqual);
                if let Some(pair) = self.unrelated(a, b, is_equality) {
                    let [a, b] = pair.map(|pointer| self.describe(pointer.region));
                    self.object_to_address(|| format!("it compares the addresses of {a} and {b}"));
                }
                return Ok(());
            }
        };
        if !is_allowed {
            let found = a.addresses().chain(b.addresses()).next();
            let what = found.map(|p| format!("the address of {}", self.describe(p.region)));
            let what = what.unwrap_or("part of an address".into());
            self.object_to_address(|| format!("it compares {what} with a number"));
        }
        Ok(())
    }

    /// Two of the values' addresses whose order, or whose equality, says nothing about their objects.
    fn unrelated(&self, a: &Value, b: &Value, is_equality: bool) -> Option<[Pointer; 2]> {
        let route = |pointer: Pointer| match pointer.region {
            Region::Argument(id) => Some(self.routes.get(id)),
            _ => None,
        };
        // Two places in a text, which may be one of several.
        let regions = |value: &Value| {
            let mut regions: Vec<_> = value.addresses().map(|pointer| pointer.region).collect();
            regions.dedup();
            regions
        };
        let is_text = |pointer| {
            route(pointer).is_none_or(|route| route.record.is_none() && !route.is_in_item)
        };
        if regions(a) == regions(b) && a.addresses().all(is_text) {
            return None;
        }
        let are_related = |&[p, q]: &[Pointer; 2]| match (route(p), route(q)) {
            (None, None) => true,
            (Some(one), _) if p.region == q.region && one.is_single() => true,
            (Some(one), Some(other)) => {
                is_equality
                    && [p, q].iter().all(|pointer| pointer.span == Span::at(0))
                    && (self.of.host.conventions)
                        .is_some_and(|kernel| kernel.are_comparable(&one.names, &other.names))
            }
            _ => is_equality,
        };
        let mut pairs = (a.addresses()).flat_map(|p| b.addresses().map(move |q| [p, q]));
        pairs.find(|pair| !are_related(pair))
    }

    fn describe(&self, region: Region) -> String {
        match region {
            Region::Argument(id) => match &self.routes.get(id).names[..] {
                [] => "the context".into(),
                names => format!("`{}`", names.join("->")),
            },
            Region::Frame(_) => "a local variable".into(),
            _ => "the object's own data".into(),
        }
    }
}

/// Whether `holds(pointer, number)` tells only NULL or an error from an address.
fn tests_for_null(
    pointer: &Value,
    number: Number,
    test: Condition,
    holds: impl Fn(u64, u64) -> bool,
) -> bool {
    use Condition::{Greater, GreaterOrEqual, Less, LessOrEqual};
    let Number::Exactly(number) = number else {
        return false;
    };
    if number == 0 && matches!(test, Condition::Equal | Condition::NotEqual) {
        return true;
    }
    // A compiler joins the two tests into one on a sum. Its answer changes only where the sum
    // passes zero or the number.
    let is_blind = |pointer: Pointer| {
        pointer.span.exact().is_some_and(|offset| {
            let offset = i64::from(offset) as u64;
            let edges = [0, number].map(|edge| edge.wrapping_sub(offset) as i64);
            let at = |address: u64| holds(address.wrapping_add(offset), number);
            edges.iter().all(|edge| (-ERRORS - 1..=1).contains(edge)) && at(1) == at(2)
        })
    };
    let is_signed = matches!(test, Greater | GreaterOrEqual | Less | LessOrEqual);
    !is_signed && !pointer.taint.nullness && pointer.addresses().all(is_blind)
}

impl Pointer {
    /// The same place, as one that the program did not reach by a field's name.
    pub(super) fn unnamed(mut self) -> Self {
        if self.field.take().is_some() && matches!(self.region, Region::Argument(_)) {
            self.anchor = 0;
        }
        self
    }
}

impl Value {
    /// Takes in that a branch on `self` and `other` was `taken`, or was not.
    pub(super) fn learn(&mut self, test: Condition, size: Size, other: &Self, taken: bool) {
        use Condition::*;
        let Number::Exactly(bound) = other.number.cut_to(size) else {
            return;
        };
        let is_equal = matches!((test, taken), (Equal, true) | (NotEqual, false));
        if self.shows_address() || other.shows_address() {
            // An argument stays one, since a read through its NULL is allowed.
            let is_argument = self
                .addresses()
                .any(|p| matches!(p.region, Region::Argument(_)));
            if is_equal
                && bound == 0
                && size == Size::Double
                && !other.shows_address()
                && !is_argument
            {
                *self = Self::ZERO;
            }
            return;
        }
        // A test of the low half says nothing of a high half that is in use.
        let Number::AtMost(most) = self.number else {
            return;
        };
        let limit = match (test, taken) {
            _ if size.truncate(most) != most => most,
            (BelowOrEqual, true) | (Above, false) => bound,
            (Below, true) | (AboveOrEqual, false) => bound.wrapping_sub(1),
            (Equal | NotEqual, _) if is_equal => bound,
            (Equal | NotEqual, _) if bound == most => bound.wrapping_sub(1),
            _ => most,
        };
        self.number = Number::AtMost(most.min(limit));
    }
}
