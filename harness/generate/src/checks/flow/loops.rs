//! Loops, in each form that the rules of structured control flow allow.

use super::{INTEGERS, Label, Scope, TABLE_LENGTH, counter::Counter};
use crate::{config::flow as config, dice::Dice, program::Generator, shape::Shape};
use assay_ir::{BlockId, Build, Def, Merge, Op, Terminator, ValueId};

/// Where a loop tests its counter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Test {
    Header,
    /// In a block of its own after the header, as glslang writes it.
    Body,
    Tail,
    /// The loop is one block.
    Only,
}

impl Generator<'_> {
    /// A counter and its limit, which is a constant or differs from lane to lane.
    fn bounds(&mut self, scope: &Scope, most: u32) -> (Counter, ValueId) {
        let shape = Shape::scalar(self.swarm.int(&mut self.dice));
        if self.dice.coin() {
            let counter = Counter::draw(&mut self.dice, shape, most);
            return (counter, self.splat(shape, counter.limit));
        }
        let compare = self.dice.pick(&[Op::ULessThan, Op::SLessThan, Op::INotEqual]);
        let limit = self.total(&scope.pool(), shape, 0);
        let limit = self.with_constant(Op::BitwiseAnd, limit, if most >= 3 { 3 } else { 1 });
        (Counter { compare, ..Counter::plain(shape, 0) }, limit)
    }

    pub(super) fn counted_loop(&mut self, scope: &mut Scope) {
        let most =
            self.dice.within(2..=(config::MOST_REPEATS / scope.repeats).min(config::MOST_ROUNDS));
        let (counter, limit) = self.bounds(scope, most);
        let test = self.dice.pick(&[Test::Header, Test::Body, Test::Tail, Test::Only]);
        if self.dice.chance(config::ACCUMULATOR) {
            // The other variable keeps what this one held, so that an earlier error still shows.
            let [first, second] = [0, 1].map(|index| self.value_of(scope.cells[index]));
            let (both, zero) = (self.mix(first, second), self.splat(self.shape_of(first), 0));
            self.assign(scope, 0, both);
            self.assign(scope, 1, zero);
        }
        let (entries, mut merge) = (self.enter_header(), self.label());
        let header = self.cursor.block;
        let settled = self.current().body.clone();
        let start = self.splat(counter.shape, counter.start);
        let round = self.carry(&entries, &settled, start);
        for cell in &mut scope.cells {
            if !self.is_pointer(*cell) {
                *cell = self.carry(&entries, &settled, *cell);
            }
        }
        let phis = scope.cells.clone();
        scope.fixed.extend(phis[..INTEGERS].iter().filter(|&&phi| !self.is_pointer(phi)));
        scope.fixed.push(round);
        let element = self.element_of_round(scope, round);
        let step = |g: &mut Self| g.with_constant(counter.step, round, counter.by);
        let test_counter = |g: &mut Self, merge: &mut Label, scope: &Scope, accept| {
            let tested = if counter.tests_next { step(g) } else { round };
            let condition = g.op(counter.compare, Shape::BOOL, &[tested, limit]);
            let reject = merge.reach(g.cursor.block, &scope.cells);
            Terminator::Conditional { condition, accept, reject }
        };

        scope.repeats *= most;
        if test == Test::Only {
            self.assignment(scope);
            if self.dice.coin() {
                self.swap(scope)
            } else {
                self.ask(scope, None)
            }
            self.head_loop(merge.block, header);
        } else {
            let (body, continuing) = (self.new_block(), self.label());
            if self.dice.chance(config::AROUND_THE_BODY) {
                self.assignment(scope);
            }
            self.head_loop(merge.block, continuing.block);
            if test == Test::Body {
                let tester = self.new_block();
                self.end(Terminator::Branch(tester));
                self.enter(tester);
                self.around_the_body(scope);
            }
            let terminator = match test {
                Test::Tail => Terminator::Branch(body),
                _ => test_counter(self, &mut merge, scope, body),
            };
            self.end(terminator);
            self.enter(body);
            merge = self.loop_body(scope, [merge, continuing], &phis);
            self.around_the_body(scope);
        }
        scope.repeats /= most;

        if self.dice.chance(config::ASKED_AGAIN) {
            self.compare_with_last_round(scope, &phis);
        }
        let next = step(self);
        let terminator = match test {
            Test::Header | Test::Body => Terminator::Branch(header),
            Test::Tail | Test::Only => test_counter(self, &mut merge, scope, header),
        };
        self.end(terminator);
        let carried = phis.iter().zip(&scope.cells).chain([(&round, &next)]);
        for (&phi, &value) in carried.chain(settled.iter().zip(&settled)) {
            self.add_incoming(phi, self.cursor.block, value);
        }
        self.arrive(merge, scope);
        if self.dice.chance(config::ASKED_AGAIN) {
            self.ask(scope, None);
        }
        if let Some(element) = element {
            self.absorb(scope, |g, _, _| g.load(element));
        }
    }

    /// One variable gets the answer to a comparison of the other with what that was a round ago.
    fn compare_with_last_round(&mut self, scope: &mut Scope, phis: &[ValueId]) {
        let index = self.dice.below(INTEGERS);
        let answer = self.answer(&[scope.cells[index], phis[index]], None);
        let other = self.value_of(scope.cells[1 - index]);
        let mixed = self.mix(other, answer);
        self.assign(scope, 1 - index, mixed);
    }

    /// Leaves the loop if a variable's new value passes a test, and asks on the way about its old one.
    fn end_search(&mut self, scope: &mut Scope, phis: &[ValueId]) {
        let index = INTEGERS - 1;
        let (old, depth) = (self.value_of(scope.cells[index]), self.dice.within(0..=1));
        let other = self.total(&scope.pool(), self.shape_of(old), depth);
        let new = self.mix(old, other);
        self.assign(scope, index, new);
        let (condition, before) = (self.condition(&[new]), scope.cells.clone());
        let (accept, rest) = (self.new_block(), self.new_block());
        self.select(rest, Terminator::Conditional { condition, accept, reject: rest });
        self.enter(accept);
        self.absorb(scope, |g, _, _| g.answer(&[phis[index]], Some(condition)));
        self.take_exit(scope, 0);
        self.enter(rest);
        scope.cells = before;
    }

    /// Gives the blocks that lead into the loop. Where nothing but phis has been written yet, the
    /// current block may become the header, and the loop then has no preheader.
    fn enter_header(&mut self) -> Vec<BlockId> {
        let (here, function) = (self.cursor.block, &self.module.functions[self.cursor.function]);
        let blocks = || function.order.iter().map(|&block| (block, &function.blocks[block]));
        let entries = blocks().filter(|(_, block)| block.terminator.successors().contains(&here));
        let entries = Vec::from_iter(entries.map(|(entry, _)| entry));
        let is_bare =
            function.blocks[here].body.iter().all(|&it| matches!(self.module[it].def, Def::Phi(_)));
        let continues = blocks().any(|(_, block)| matches!(block.merge, Some(Merge::Loop { continuing, .. }) if continuing == here));
        if is_bare && !continues && !entries.is_empty() && self.dice.coin() {
            return entries;
        }
        let header = self.new_block();
        self.end(Terminator::Branch(header));
        self.enter(header);
        vec![here]
    }

    /// A phi of the header that starts as `value`, which may be one of the `settled` phis there.
    fn carry(&mut self, entries: &[BlockId], settled: &[ValueId], value: ValueId) -> ValueId {
        let incoming = match &self.module[value].def {
            Def::Phi(incoming) if settled.contains(&value) => incoming.clone(),
            _ => entries.iter().map(|&entry| (entry, value)).collect(),
        };
        self.phi(incoming)
    }

    /// Sometimes a pointer that each round computes, for the code after the loop.
    fn element_of_round(&mut self, scope: &Scope, round: ValueId) -> Option<ValueId> {
        let table = scope.table.filter(|_| self.dice.chance(config::POINTER_OUT_OF_LOOP))?;
        let array = self.module.types.pointee(self.module[table].ty)?;
        let element = self.module.types.part(array, 0)?;
        let index = self.adapt(round, Shape::U32);
        let index = self.with_constant(Op::BitwiseAnd, index, (TABLE_LENGTH - 1).into());
        Some(self.chain(table, &[index], element))
    }

    /// Sometimes statements, where they may not leave the loop.
    fn around_the_body(&mut self, scope: &mut Scope) {
        if self.dice.chance(config::AROUND_THE_BODY) {
            let outer = (std::mem::take(&mut scope.exits), std::mem::take(&mut scope.may_return));
            self.statements(scope);
            (scope.exits, scope.may_return) = outer;
        }
    }

    /// Writes up to the start of the continue block, and hands back the label of the merge.
    fn loop_body(&mut self, scope: &mut Scope, exits: [Label; 2], phis: &[ValueId]) -> Label {
        let outer = std::mem::replace(&mut scope.exits, exits.into());
        self.statements(scope);
        if self.dice.chance(config::LAST_TEST) {
            self.end_search(scope, phis);
        }
        let exit = usize::from(!self.dice.chance(config::SINGLE_ROUND));
        self.take_exit(scope, exit);
        let mut exits = std::mem::replace(&mut scope.exits, outer);
        self.arrive(exits.remove(1), scope);
        exits.remove(0)
    }
}
