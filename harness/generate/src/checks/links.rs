//! Device addresses as data: chosen between, compared, and followed from node to node.

use super::address::{ADDRESSED, LONG, WORDS};
use crate::{
    config::address as config, dice::Dice, program::Generator, shape::Shape, values::Domain,
};
use assay_ir::{Build, Decoration, DeviceAddress, Member, Op, Region, Type, spirv};

/// The bytes of a link and a word after it.
const NODE_BYTES: usize = 16;

impl Generator<'_> {
    /// Two addresses in one array, which are chosen between, subtracted or compared.
    pub(super) fn two_addresses_check(&mut self) -> Option<String> {
        let (shape, length) = (self.swarm.numeric(&mut self.dice), self.dice.within(2..=5));
        let element = self.extent(ADDRESSED, shape, &[]);
        let region = self.addressed_buffer(element.stride() * length as usize);
        let bytes = crate::interface::pack_bits(shape, &self.draw_bits(shape, Domain::Any, length));
        self.bytes_of(region)[..bytes.len()].copy_from_slice(&bytes);
        let pointers = [(); 2].map(|()| {
            let first = self.common_address(region, element.ty);
            let index = self.draw_input(Shape::U32, Domain::Below(length.into()));
            let pointer = self.element_at(first, element, index);
            self.as_pointer(pointer, element.ty)
        });
        let has_longs = self.has_long_addresses();
        let ops = [Op::Select, Op::Select, Op::ISub, Op::IEqual, Op::ULessThan];
        let moves = self.swarm.addresses.moves_pointers;
        let op =
            self.dice.pick_where(&ops, |op| if op == Op::Select { moves } else { has_longs })?;
        let result = if op == Op::Select {
            let (condition, [accept, reject]) =
                (self.draw_input(Shape::BOOL, Domain::Any), pointers);
            let chosen = match self.dice.coin() {
                true => self.either(condition, reject, |_| accept),
                false => self.inst(self.module[accept].ty, op, &[condition, accept, reject], &[]),
            };
            self.load(chosen)
        } else {
            let addresses = pointers.map(|pointer| self.as_long(pointer));
            self.op(op, if op == Op::ISub { LONG } else { Shape::BOOL }, &addresses)
        };
        self.output(result);
        Some(format!("{} of addresses of {shape}", op.row().name))
    }

    /// Each invocation follows links for some hops or up to a null one, and adds up what it passes.
    pub(super) fn list_check(&mut self) -> Option<String> {
        let nodes = self.dice.within(config::NODES) as usize;
        let region = self.addressed_buffer(nodes * NODE_BYTES);
        let may_end = self.has_long_addresses() && self.dice.coin();
        for at in (0..region.length).step_by(NODE_BYTES) {
            if may_end && self.dice.chance(config::LAST_NODE) {
                self.bytes_of(Region { offset: at, length: DeviceAddress::BYTES, ..region })
                    .fill(0);
            } else {
                let next = self.dice.below(nodes) * NODE_BYTES;
                self.plant(region, at, region, next);
            }
        }
        let (spelling, word) = (self.spelling(), self.ty(Shape::U32));
        let integer = Some(self.spelled(spelling, word)).filter(|&ty| ty != word);
        let to_node = self.module.types.forward_pointer(|_, to_node| Type::Struct {
            members: vec![
                Member::new(integer.unwrap_or(to_node), Some(0)),
                Member::new(word, Some(DeviceAddress::BYTES as u32)),
            ],
            decorations: vec![Decoration::Flag(spirv::Decoration::Block)],
        });
        let (node, link) = (self.module.types.pointee(to_node)?, integer.unwrap_or(to_node));
        let first = if self.dice.coin() {
            self.common_address(region, node)
        } else {
            let (mut dice, lanes) = (self.dice.fork(), 0..self.grid.invocations());
            let offsets = Vec::from_iter(lanes.map(|_| dice.below(nodes) * NODE_BYTES));
            self.lane_address(region, node, &offsets)
        };
        let held = match integer {
            None if !self.swarm.addresses.moves_pointers => self.ty(WORDS),
            _ => link,
        };
        let (first, start) = (self.recast(first, held), self.draw_input(Shape::U32, Domain::Any));
        let current = self.address_variable(first);
        let total = self.variable(spirv::StorageClass::Function, word, None);
        self.store(total, start);
        let hops = self.dice.within(config::HOPS);
        self.repeat(hops, |g, _| {
            let here = g.load(current);
            let here = g.recast(here, to_node);
            let [next, value] = [(0, link), (1, word)].map(|(member, ty)| {
                let member = g.word(member);
                let pointer = g.chain(here, &[member], ty);
                g.load(pointer)
            });
            let earlier = g.load(total);
            let earlier = g.with_constant(Op::IMul, earlier, 3);
            let sum = g.op(Op::IAdd, Shape::U32, &[earlier, value]);
            g.store(total, sum);
            let kept = g.recast(next, held);
            g.store(current, kept);
            may_end.then(|| {
                let next = g.as_long(next);
                g.compare_with(Op::IEqual, next, 0)
            })
        });
        let sum = self.load(total);
        self.output_exact(sum);
        Some(format!("list of {spelling:?} links"))
    }
}
