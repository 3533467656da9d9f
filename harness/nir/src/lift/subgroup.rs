//! Intrinsics that lanes run together.

use super::{Call, Lifter, float};
use crate::{
    Result,
    code::{Word, Words, packed},
    unknown,
};
use assay_ir::{
    Build,
    Op::{self, *},
    ScalarType,
    spirv::{GroupOperation, Scope},
};
use smallvec::smallvec;

/// How an intrinsic that has `fp_math_ctrl` prints it. The IEEE result is right under each.
const MATH_CONTROLS: &[&str] = &[
    "fp-fast-math",
    "exact",
    "no-contract",
    "no-reassoc",
    "no-transform",
    "preserve:sz",
    "preserve:inf",
    "preserve:nan",
    "inf",
    "nan",
];

impl<'c> Lifter<'c> {
    pub(super) fn subgroup(&self, call: &Call<'_, 'c>) -> Result<Option<Words<'c>>> {
        if let Some(source) = self.source_lane(call)? {
            return Ok(Some(self.read_lane(call.vector(0)?, source)));
        }
        let each = |operation: &dyn Fn(Word<'c>) -> Result<Word<'c>>| {
            call.vector(0)?.iter().map(|&word| operation(word)).collect::<Result<Words>>()
        };
        let truth = |op| Ok(self.together(ScalarType::Bool, op, &[call.scalar(0)?], &[]));
        let lanes = |op| smallvec![self.combine(op, GroupOperation::Reduce, self.lane(), None)];
        let in_quad =
            |op| each(&|word| Ok(self.combine(op, GroupOperation::Reduce, word, Some(4))));
        Ok(Some(match call.name {
            "elect" => smallvec![self.elect()],
            "first_invocation" => lanes(GroupNonUniformUMin),
            "last_invocation" => lanes(GroupNonUniformUMax),
            "read_first_invocation" | "as_uniform" => each(&|word| Ok(self.read_first(word)))?,
            "vote_all" => smallvec![truth(GroupNonUniformAll)?],
            "vote_any" => smallvec![truth(GroupNonUniformAny)?],
            "quad_vote_all" => in_quad(GroupNonUniformLogicalAnd)?,
            "quad_vote_any" => in_quad(GroupNonUniformLogicalOr)?,
            "vote_ieq" | "vote_feq" => self.all_equal(call)?,
            // The bits of inactive lanes may be anything in the relaxed form, and so may be 0.
            "ballot" | "ballot_relaxed" => self.as_mask(call, &self.ballot(call.scalar(0)?))?,
            "inverse_ballot" => smallvec![self.bit_of_lane(call.vector(0)?)],
            "reduce" => each(&|word| self.scan(call, GroupOperation::Reduce, word))?,
            "inclusive_scan" => each(&|word| self.scan(call, GroupOperation::InclusiveScan, word))?,
            "exclusive_scan" => each(&|word| self.scan(call, GroupOperation::ExclusiveScan, word))?,
            "ddx" | "ddx_coarse" | "ddx_fine" | "ddy" | "ddy_coarse" | "ddy_fine" => {
                each(&|word| self.derivative(call, word))?
            }
            name => {
                let relation =
                    name.strip_prefix("load_subgroup_").and_then(|rest| rest.strip_suffix("_mask"));
                let Some(mask) = relation.and_then(|relation| self.lane_mask(relation)) else {
                    return Ok(None);
                };
                self.as_mask(call, &mask)?
            }
        }))
    }

    /// If the intrinsic reads the value of one lane: which.
    fn source_lane(&self, call: &Call<'_, 'c>) -> Result<Option<Word<'c>>> {
        let operand = || Ok(call.scalar(1)?.resized(32));
        Ok(Some(match call.name {
            "shuffle" | "read_invocation" => operand()?,
            "shuffle_xor" => self.lane() ^ operand()?,
            "shuffle_up" => self.lane() - operand()?,
            "shuffle_down" => self.lane() + operand()?,
            "quad_broadcast" => (self.lane() & !3) + operand()?,
            "quad_swap_horizontal" => self.lane() ^ 1,
            "quad_swap_vertical" => self.lane() ^ 2,
            "quad_swap_diagonal" => self.lane() ^ 3,
            "rotate" => {
                let within = self.cluster(call)?.unwrap_or(self.subgroup_size.into()) - 1;
                (self.lane() & !within) | ((self.lane() + operand()?) & within)
            }
            _ => return Ok(None),
        }))
    }

    fn cluster(&self, call: &Call) -> Result<Option<u64>> {
        let size = call.intrinsic.number_or_zero("cluster_size")?;
        Ok(Some(size).filter(|&size| (1..self.subgroup_size.into()).contains(&size)))
    }

    fn together(&self, ty: ScalarType, op: Op, args: &[Word<'c>], literals: &[u32]) -> Word<'c> {
        let scope = self.code.u32(Scope::Subgroup as u32);
        self.code.inst(ty, op, &[&[scope], args].concat(), literals)
    }

    pub fn elect(&self) -> Word<'c> {
        self.together(ScalarType::Bool, GroupNonUniformElect, &[], &[])
    }

    /// A kernel's subgroup barrier would need the inactive lanes too.
    pub fn wait_for_subgroup(&self) {
        self.elect();
    }

    pub fn read_first(&self, word: Word<'c>) -> Word<'c> {
        self.together(word.ty(), GroupNonUniformBroadcastFirst, &[word], &[])
    }

    /// Open where that lane is inactive, or there is none.
    pub fn read_lane(&self, words: &[Word<'c>], lane: Word<'c>) -> Words<'c> {
        let read =
            |&word: &Word<'c>| self.together(word.ty(), GroupNonUniformShuffle, &[word, lane], &[]);
        words.iter().map(read).collect()
    }

    /// Four words of 32 lanes.
    pub fn ballot(&self, vote: Word<'c>) -> Words<'c> {
        let (scope, vote) = (self.code.u32(Scope::Subgroup as u32).id, vote.is_nonzero().id);
        let ty = self.code.writer().module.types.vector(ScalarType::U32, 4);
        let ballot = self.code.writer().inst(ty, GroupNonUniformBallot, &[scope, vote], &[]);
        let mut words = self.code.parts(ballot, 32, self.subgroup_size.div_ceil(32) as usize);
        words.resize(4, self.code.u32(0u32));
        words
    }

    /// Four words of 32 lanes, in the shape of the result.
    fn as_mask(&self, call: &Call<'_, 'c>, words: &[Word<'c>]) -> Result<Words<'c>> {
        let bits = call.result()?.bits;
        let joined =
            words.chunks((bits as usize / 32).max(1)).filter_map(|parts| packed(parts, bits));
        call.leading(&joined.collect::<Words>())
    }

    fn bit_of_lane(&self, mask: &[Word<'c>]) -> Word<'c> {
        let (lane, bits) = (self.lane(), mask[0].bits());
        let index = lane >> u64::from(bits.ilog2());
        let word = (1..)
            .zip(&mask[1..])
            .fold(mask[0], |found, (at, &word)| index.equals(at).select(word, found));
        (word >> (lane & u64::from(bits - 1))).resized(1)
    }

    /// The lanes whose number is `eq`, `ge`, `gt`, `le` or `lt` to this one's, in four words.
    pub fn lane_mask(&self, relation: &str) -> Option<Words<'c>> {
        let lanes = self.header.api_subgroup_size.unwrap_or(self.subgroup_size);
        let (lane, zero, size) = (self.lane(), self.code.u32(0u32), self.code.u32(lanes));
        let (start, end) = match relation {
            "eq" => (lane, lane + 1),
            "ge" => (lane, size),
            "gt" => (lane + 1, size),
            "le" => (zero, lane + 1),
            "lt" => (zero, lane),
            _ => return None,
        };
        let below = |limit: Word<'c>, first: u32| {
            let count = limit.binary(ClUSubSat, u64::from(first)).binary(ClUMin, 32);
            ((self.code.u64(1) << count) - 1).resized(32)
        };
        let word = |first| {
            if first < lanes { below(end, first) & !below(start, first) } else { zero }
        };
        Some([0, 32, 64, 96].map(word).into())
    }

    fn all_equal(&self, call: &Call<'_, 'c>) -> Result<Words<'c>> {
        let agrees = |&word: &Word<'c>| match (call.name, self.read_first(word)) {
            ("vote_feq", first) => {
                Some(float::float(word)?.compare(FOrdEqual, float::float(first)?))
            }
            (_, first) => Some(word.equals(first)),
        };
        match call.vector(0)?.iter().map(agrees).reduce(|a, b| Some(a? & b?)).flatten() {
            Some(vote) => {
                Ok(smallvec![self.together(ScalarType::Bool, GroupNonUniformAll, &[vote], &[])])
            }
            None => call.misshapen(),
        }
    }

    fn scan(&self, call: &Call<'_, 'c>, kind: GroupOperation, word: Word<'c>) -> Result<Word<'c>> {
        let name = call.intrinsic.text("reduction_op")?;
        let op = match (name, word.bits()) {
            ("iand", 1) => GroupNonUniformLogicalAnd,
            ("ior", 1) => GroupNonUniformLogicalOr,
            ("ixor", 1) => GroupNonUniformLogicalXor,
            ("iand", _) => GroupNonUniformBitwiseAnd,
            ("ior", _) => GroupNonUniformBitwiseOr,
            ("ixor", _) => GroupNonUniformBitwiseXor,
            ("iadd", _) => GroupNonUniformIAdd,
            ("imul", _) => GroupNonUniformIMul,
            ("imin", _) => GroupNonUniformSMin,
            ("imax", _) => GroupNonUniformSMax,
            ("umin", _) => GroupNonUniformUMin,
            ("umax", _) => GroupNonUniformUMax,
            ("fadd", _) => GroupNonUniformFAdd,
            ("fmul", _) => GroupNonUniformFMul,
            ("fmin", _) => GroupNonUniformFMin,
            ("fmax", _) => GroupNonUniformFMax,
            _ => return unknown(format_args!("a reduction by `{name}`")),
        };
        match if name.starts_with('f') { float::float(word) } else { Some(word) } {
            Some(value) => Ok(self.combine(op, kind, value, self.cluster(call)?).as_bits()),
            None => call.misshapen(),
        }
    }

    pub fn combine(
        &self,
        op: Op,
        kind: GroupOperation,
        value: Word<'c>,
        cluster: Option<u64>,
    ) -> Word<'c> {
        match cluster {
            Some(size) => {
                let args = [value, self.code.u32(size)];
                self.together(value.ty(), op, &args, &[GroupOperation::ClusteredReduce as u32])
            }
            None => self.together(value.ty(), op, &[value], &[kind as u32]),
        }
    }

    /// One that does not say is coarse, and a coarse one takes the first row or column.
    fn derivative(&self, call: &Call<'_, 'c>, word: Word<'c>) -> Result<Word<'c>> {
        call.intrinsic.disregard(MATH_CONTROLS);
        let step = if call.name.starts_with("ddx") { 1 } else { 2 };
        let first = self.lane() & !if call.name.ends_with("_fine") { step } else { 3 };
        let [from, to] = [first, first | step].map(|lane| self.read_lane(&[word], lane)[0]);
        float::compute(FSub, &[to, from]).map_or_else(|| call.misshapen(), Ok)
    }
}
