//! Status flags: how results set them and how conditions read them.

use iced_x86::{ConditionCode, RflagsBits};

// The decoder's numbering, so that its lists of the flags that an instruction changes apply as they are.
pub(super) const OVERFLOW: u8 = RflagsBits::OF as u8;
pub(super) const SIGN: u8 = RflagsBits::SF as u8;
pub(super) const ZERO: u8 = RflagsBits::ZF as u8;
pub(super) const CARRY: u8 = RflagsBits::CF as u8;
pub(super) const PARITY: u8 = RflagsBits::PF as u8;
/// The flags that a branch can test. The auxiliary carry is not among them, and is not followed.
pub(super) const ALL: u8 = OVERFLOW | SIGN | ZERO | CARRY | PARITY;

const PLACES_IN_RFLAGS: [(u8, u32); 5] = [(CARRY, 0), (PARITY, 2), (ZERO, 6), (SIGN, 7), (OVERFLOW, 11)];

/// The carry, parity, zero, sign and overflow flags, each known or not.
#[derive(Clone, Copy, Debug)]
pub struct Flags {
    // Whole words, since a load that is wider than the store before it stalls.
    pub(super) set: u32,
    pub(super) unknown: u32,
}

impl Flags {
    /// Takes the flags from the processor's `rflags` register.
    pub fn from_rflags(rflags: u64) -> Self {
        let set = PLACES_IN_RFLAGS.iter().map(|&(flag, place)| when(rflags >> place & 1 != 0, flag)).sum::<u8>();
        Self { set: set.into(), unknown: 0 }
    }

    /// Whether every known flag has the value that it has in `rflags`.
    pub fn agree_with(self, rflags: u64) -> bool {
        (self.set ^ Self::from_rflags(rflags).set) & !self.unknown == 0
    }
}

/// `flags` if the condition holds, and otherwise none.
#[inline(always)]
pub(super) const fn when(condition: bool, flags: u8) -> u8 {
    condition as u8 * flags
}

/// The zero, sign and parity flags of a result of `bits` bits.
#[inline(always)]
pub(super) fn of_result(result: u64, bits: u32) -> u8 {
    let top = (result << (64 - bits)) as i64;
    when(top == 0, ZERO) | when(top < 0, SIGN) | when((result as u8).count_ones().is_multiple_of(2), PARITY)
}

/// The truth table of a condition, as in `jcc`, `setcc` and `cmovcc`: bit n is the outcome when the flags are n.
pub(super) fn outcomes(condition: ConditionCode) -> u64 {
    use ConditionCode as C;
    let [o, s, z, c, p] = const { [is_set(OVERFLOW), is_set(SIGN), is_set(ZERO), is_set(CARRY), is_set(PARITY)] };
    let outcomes = match condition {
        C::o | C::no => o,
        C::b | C::ae => c,
        C::e | C::ne => z,
        C::be | C::a => c | z,
        C::s | C::ns => s,
        C::p | C::np => p,
        C::l | C::ge => s ^ o,
        C::le | C::g => z | (s ^ o),
        _ => 0,
    };
    let negated = matches!(condition, C::no | C::ae | C::ne | C::a | C::ns | C::np | C::ge | C::g);
    if negated { !outcomes } else { outcomes }
}

/// The outcomes of testing one flag.
const fn is_set(flag: u8) -> u64 {
    // Runs of `flag` zeros and `flag` ones, in turn.
    !(u64::MAX / ((1 << flag) + 1))
}
