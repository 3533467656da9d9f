//! Small programs of branches, loops, switches and calls over a few variables.

mod counter;
mod loops;

use crate::{
    config::flow as config, dice::Dice, program::Generator, shape::Shape, swarm::Quirk,
    values::Domain,
};
use assay_ir::{BlockId, Build, Class, Def, Op, Terminator, ValueId, spirv::StorageClass};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statement {
    Assign,
    /// The answer to a comparison goes into a variable.
    Ask,
    /// A variable gets a value that does not follow from its last.
    Replace,
    Swap,
    If,
    Loop,
    Switch,
    /// A conditional break, continue or return.
    Leave,
    Call,
    /// An access to a local array.
    Table,
    Output,
    Subgroup,
}

/// A block that is yet to be written, and the variables on each edge to it.
struct Label {
    block: BlockId,
    edges: Vec<(BlockId, Vec<ValueId>)>,
}

/// What a statement can see.
#[derive(Default)]
struct Scope {
    /// The value of each variable, or the pointer to it. They come in pairs of one type, and the
    /// first `INTEGERS` are integers.
    cells: Vec<ValueId>,
    /// Integers that nothing assigns, such as what the variables were when a round began.
    fixed: Vec<ValueId>,
    table: Option<ValueId>,
    /// The merge and continue blocks of the innermost loop, and the merge of a switch inside that.
    exits: Vec<Label>,
    /// The type that the function returns, unless it is the entry point.
    result: Option<Shape>,
    /// Which lanes of a subgroup run together is open, even under maximal reconvergence.
    in_switch: bool,
    /// A construct lies around the statement, at whose merge all invocations rejoin.
    enclosed: bool,
    may_return: bool,
    /// How many calls lie around the statement.
    calls: u32,
    repeats: u32,
    budget: u32,
}

const INTEGERS: usize = 2;
const TABLE_LENGTH: u32 = 4;

impl Scope {
    fn pool(&self) -> Vec<ValueId> {
        [&self.cells[..INTEGERS], &self.fixed].concat()
    }
}

impl Label {
    /// Notes an edge from this block, and gives its target.
    fn reach(&mut self, from: BlockId, cells: &[ValueId]) -> BlockId {
        self.edges.push((from, cells.to_vec()));
        self.block
    }
}

impl Generator<'_> {
    pub(super) fn flow_check(&mut self) -> Option<String> {
        let shape = self.swarm.shape(&mut self.dice, Class::Int);
        let shape = Shape::vector(shape.scalar, shape.count.min(4));
        let mut scope =
            Scope { repeats: 1, budget: self.dice.within(config::BUDGET), ..Scope::default() };
        let second = match self.earlier_integer() {
            Some(earlier) => self.adapt(earlier, shape),
            None if self.dice.coin() => self.draw_constant(shape, Domain::Whole),
            None => self.draw_input(shape, Domain::Any),
        };
        let mut values = vec![self.draw_lane(shape, Domain::Any), second];
        if self.dice.chance(config::PASSENGERS) {
            values.extend(self.passengers());
        }
        scope.cells.extend(values.into_iter().map(|value| self.new_cell(value)));
        let other = Shape::scalar(self.swarm.int(&mut self.dice));
        scope.fixed.push(self.operand(other, Domain::Any));
        if self.dice.chance(config::TABLE) {
            let element = self.ty(shape);
            let (array, class) = (self.array(element, TABLE_LENGTH, None), self.private_class());
            let zeros = self.module.add(array, Def::Null);
            scope.table = Some(self.variable(class, array, Some(zeros)));
        }
        while scope.budget > 0 {
            self.statement(&mut scope);
        }
        for (index, &cell) in scope.cells.iter().enumerate() {
            let value = self.value_of(cell);
            match self.module.shape(value) {
                _ if index < INTEGERS => self.output_exact(value),
                Some(_) => self.output(value),
                None => {
                    let part = self.extract(value, index as u32 % 2);
                    self.output(part);
                }
            }
        }
        Some(shape.to_string())
    }

    /// Two values of any one type, an array or a struct included.
    fn passengers(&mut self) -> [ValueId; 2] {
        let shape = self.swarm.any_shape(&mut self.dice);
        let pair = [self.draw_lane(shape, Domain::Any), self.draw_input(shape, Domain::Any)];
        if !self.dice.chance(config::AGGREGATE_PASSENGERS) {
            return pair;
        }
        let (part, third) = (self.ty(shape), self.draw_input(shape, Domain::Any));
        let ty = match self.dice.coin() {
            true => self.array(part, 2, None),
            false => self.module.types.plain_struct(&[part; 2]),
        };
        let ty = self.twin_of(ty).unwrap_or(ty);
        let first = self.inst(ty, Op::CompositeConstruct, &pair, &[]);
        [first, self.inst(ty, Op::CompositeInsert, &[third, first], &[1])]
    }

    fn new_cell(&mut self, value: ValueId) -> ValueId {
        if !self.dice.chance(config::IN_MEMORY) {
            return value;
        }
        let class = self.private_class();
        let variable = self.variable(class, self.module[value].ty, None);
        self.store(variable, value);
        variable
    }

    fn assign(&mut self, scope: &mut Scope, index: usize, value: ValueId) {
        match self.is_pointer(scope.cells[index]) {
            true => self.store(scope.cells[index], value),
            false => scope.cells[index] = value,
        }
    }

    /// Folds a value into one of the integer variables.
    fn absorb(&mut self, scope: &mut Scope, new: impl FnOnce(&mut Self, &Scope, Shape) -> ValueId) {
        let index = self.dice.below(INTEGERS);
        let old = self.value_of(scope.cells[index]);
        let new = new(self, scope, self.shape_of(old));
        let mixed = self.mix(old, new);
        self.assign(scope, index, mixed);
    }

    fn statements(&mut self, scope: &mut Scope) {
        let (known, enclosed) = (scope.fixed.len(), std::mem::replace(&mut scope.enclosed, true));
        for _ in 0..self.dice.within(config::BLOCK).min(scope.budget.max(1)) {
            self.statement(scope);
        }
        scope.fixed.truncate(known);
        scope.enclosed = enclosed;
    }

    fn statement(&mut self, scope: &mut Scope) {
        scope.budget = scope.budget.saturating_sub(1);
        let nests = scope.budget > 0;
        let statement = self.dice.weighted_where(config::STATEMENTS, |statement| match statement {
            Statement::Assign | Statement::Ask | Statement::Replace | Statement::Swap => true,
            Statement::If | Statement::Switch => nests,
            Statement::Call => nests && scope.calls < config::DEEPEST_CALL,
            Statement::Loop => nests && scope.repeats * 2 <= config::MOST_REPEATS,
            Statement::Leave => !scope.exits.is_empty() || scope.may_return,
            Statement::Table => scope.table.is_some(),
            Statement::Output => scope.result.is_none(),
            Statement::Subgroup => {
                self.swarm.maximal_reconvergence && !scope.in_switch && !self.scattered
            }
        });
        match statement.unwrap_or(Statement::Assign) {
            Statement::Assign => self.assignment(scope),
            Statement::Ask => self.ask(scope, None),
            Statement::Replace => {
                let index = self.dice.below(INTEGERS);
                let other = self.value_of(scope.cells[1 - index]);
                let (pool, depth) =
                    ([&[other], &scope.fixed[..]].concat(), self.dice.within(0..=1));
                let value = self.total(&pool, self.shape_of(other), depth);
                self.assign(scope, index, value);
            }
            Statement::Swap => self.swap(scope),
            Statement::If => self.branch(scope),
            Statement::Loop => self.counted_loop(scope),
            Statement::Switch => self.switch(scope),
            Statement::Leave => self.leave(scope),
            Statement::Call => self.subroutine(scope),
            Statement::Table => self.table_access(scope),
            Statement::Output => {
                let value = self.scalar_from(&scope.pool());
                self.output(value);
            }
            Statement::Subgroup => self.absorb(scope, |g, scope, _| {
                let value = g.total(&scope.pool(), Shape::U32, 0);
                g.exact_subgroup_result(value)
            }),
        }
    }

    fn assignment(&mut self, scope: &mut Scope) {
        let depth = self.dice.within(0..=2);
        self.absorb(scope, |g, scope, shape| g.total(&scope.pool(), shape, depth));
    }

    fn ask(&mut self, scope: &mut Scope, known: Option<ValueId>) {
        self.absorb(scope, |g, scope, _| g.answer(&scope.pool(), known));
    }

    fn answer(&mut self, pool: &[ValueId], known: Option<ValueId>) -> ValueId {
        let args = [self.question(pool, known), self.word(1), self.word(0)];
        self.op(Op::Select, Shape::U32, &args)
    }

    /// Sometimes puts to the test what a compiler has learnt from a branch.
    fn maybe_ask_again(&mut self, scope: &mut Scope, condition: ValueId) {
        if self.dice.chance(config::ASKED_AGAIN) {
            self.ask(scope, Some(condition));
        }
    }

    /// Makes phis that depend on each other.
    fn swap(&mut self, scope: &mut Scope) {
        let first = scope.cells.len() - 2 - 2 * self.dice.below(scope.cells.len() / 2);
        let values = [first, first + 1].map(|index| self.value_of(scope.cells[index]));
        self.assign(scope, first, values[1]);
        self.assign(scope, first + 1, values[0]);
    }

    fn table_access(&mut self, scope: &mut Scope) {
        let Some(table) = scope.table else { return };
        self.absorb(scope, |g, scope, shape| {
            let (pool, ty) = (scope.pool(), g.ty(shape));
            let [written, read] = [(); 2].map(|()| {
                let shape = Shape::scalar(g.swarm.index_type(&mut g.dice));
                let index = g.total(&pool, shape, 0);
                let index = g.with_constant(Op::BitwiseAnd, index, (TABLE_LENGTH - 1).into());
                g.chain(table, &[index], ty)
            });
            let value = g.total(&pool, shape, 0);
            g.store(written, value);
            g.load(read)
        });
    }

    fn label(&mut self) -> Label {
        Label { block: self.new_block(), edges: Vec::new() }
    }

    fn jump(&mut self, label: &mut Label, scope: &Scope) {
        let target = label.reach(self.cursor.block, &scope.cells);
        self.end(Terminator::Branch(target));
    }

    /// Goes on at a label, with a phi for each variable on which its edges disagree. If it has no
    /// edge, what follows never runs.
    fn arrive(&mut self, label: Label, scope: &mut Scope) {
        self.enter(label.block);
        for (index, cell) in scope.cells.iter_mut().enumerate().filter(|_| !label.edges.is_empty())
        {
            let incoming: Vec<_> =
                label.edges.iter().map(|(from, cells)| (*from, cells[index])).collect();
            let agreed = incoming.iter().all(|&(_, value)| value == incoming[0].1);
            *cell = if agreed { incoming[0].1 } else { self.phi(incoming) };
        }
    }

    fn branch(&mut self, scope: &mut Scope) {
        let condition = self.condition(&scope.pool());
        let (head, mut merge) = (self.cursor.block, self.label());
        let mut arms: Vec<_> = (0..self.dice.within(1..=2)).map(|_| self.label()).collect();
        let mut targets =
            [0, 1].map(|arm| arms.get_mut(arm).unwrap_or(&mut merge).reach(head, &scope.cells));
        self.dice.shuffle(&mut targets);
        self.select(
            merge.block,
            Terminator::Conditional { condition, accept: targets[0], reject: targets[1] },
        );
        let at_head = scope.cells.clone();
        for arm in arms {
            self.arrive(arm, scope);
            self.maybe_ask_again(scope, condition);
            self.statements(scope);
            let exits = scope.exits.len() + usize::from(scope.may_return);
            if exits > 0 && self.dice.chance(config::LEAVING_ARM) {
                let exit = self.dice.below(exits);
                self.take_exit(scope, exit);
            } else {
                self.jump(&mut merge, scope);
            }
        }
        scope.cells = at_head;
        self.arrive(merge, scope);
    }

    /// The one past the scope's exits is a return.
    fn take_exit(&mut self, scope: &mut Scope, exit: usize) {
        let terminator = match scope.exits.get_mut(exit) {
            Some(exit) => Terminator::Branch(exit.reach(self.cursor.block, &scope.cells)),
            None => Terminator::Return(self.returned(scope)),
        };
        self.end(terminator);
    }

    fn leave(&mut self, scope: &mut Scope) {
        let condition = self.condition(&scope.pool());
        let exit = self.dice.below(scope.exits.len() + usize::from(scope.may_return));
        let (accept, mut rest) = (self.new_block(), self.label());
        let reject = rest.reach(self.cursor.block, &scope.cells);
        match scope.exits.get_mut(exit) {
            Some(exit) if self.dice.coin() => {
                let accept = exit.reach(self.cursor.block, &scope.cells);
                self.end(Terminator::Conditional { condition, accept, reject });
            }
            _ => {
                self.select(reject, Terminator::Conditional { condition, accept, reject });
                self.enter(accept);
                if self.dice.coin() {
                    self.ask(scope, Some(condition))
                } else {
                    self.assignment(scope)
                }
                self.take_exit(scope, exit);
            }
        }
        self.arrive(rest, scope);
        self.maybe_ask_again(scope, condition);
    }

    fn returned(&mut self, scope: &Scope) -> Option<ValueId> {
        let shape = scope.result?;
        let [first, second] = [0, 1].map(|index| self.value_of(scope.cells[index]));
        let mixed = self.mix(first, second);
        Some(self.adapt(mixed, shape))
    }

    fn switch(&mut self, scope: &mut Scope) {
        let scalar = self.swarm.index_type(&mut self.dice);
        let value = self.total(&scope.pool(), Shape::scalar(scalar), 0);
        let base = if self.dice.coin() { Domain::Any.draw(&mut self.dice, scalar) } else { 0 };
        let low = self.with_constant(Op::BitwiseAnd, value, 7);
        let selector = if base == 0 { low } else { self.with_constant(Op::IAdd, low, base) };
        let mut literals: Vec<u64> =
            (0..8).map(|low| base.wrapping_add(low) & scalar.mask()).collect();
        self.dice.shuffle(&mut literals);

        let (head, mut merge) = (self.cursor.block, self.label());
        let mut arms: Vec<_> = (0..self.dice.within(1..=3)).map(|_| self.label()).collect();
        let mut cases = Vec::new();
        for arm in &mut arms {
            let target = arm.reach(head, &scope.cells);
            cases.extend(literals.drain(..1 + self.dice.below(2)).map(|literal| (literal, target)));
        }
        let numbered = arms.len();
        if self.dice.coin() {
            arms.push(self.label());
        }
        let default = arms.get_mut(numbered).unwrap_or(&mut merge).reach(head, &scope.cells);
        self.select(merge.block, Terminator::Switch { selector, default, cases });

        // Only the innermost switch may be left by a break.
        let outer = (scope.exits.len() % 2 == 1).then(|| scope.exits.pop()).flatten();
        let was_in_switch = std::mem::replace(&mut scope.in_switch, true);
        scope.exits.push(merge);
        let (depth, mut arms) = (scope.exits.len() - 1, arms.into_iter().enumerate().peekable());
        while let Some((_, arm)) = arms.next() {
            self.arrive(arm, scope);
            self.statements(scope);
            let target = match arms.peek_mut() {
                Some((index, next))
                    if *index < numbered && self.dice.chance(config::FALL_THROUGH) =>
                {
                    next
                }
                _ => &mut scope.exits[depth],
            };
            let target = target.reach(self.cursor.block, &scope.cells);
            self.end(Terminator::Branch(target));
        }
        let merge = scope.exits.remove(depth);
        scope.exits.extend(outer);
        scope.in_switch = was_in_switch;
        self.arrive(merge, scope);
    }

    /// Passes the variables to a new function: those in memory by pointer, the others by value.
    fn subroutine(&mut self, scope: &mut Scope) {
        let result = Shape::scalar(self.swarm.int(&mut self.dice));
        let arguments = |g: &mut Self, scope: &Scope| -> Vec<ValueId> {
            let passed = |&cell: &ValueId| match g.module.types.storage_class(g.module[cell].ty) {
                Some(StorageClass::Private) => g.load(cell),
                _ => cell,
            };
            scope.cells.iter().chain(scope.fixed.last()).map(passed).collect()
        };
        let mut args = arguments(self, scope);
        let callee = self.define(&args, |g, parameters| {
            let (cells, fixed) = parameters.split_at(scope.cells.len());
            let mut inner = Scope {
                cells: cells.to_vec(),
                fixed: fixed.to_vec(),
                result: Some(result),
                // Nothing promises that invocations which return apart rejoin after the call.
                may_return: match scope.calls {
                    0 => scope.enclosed || !g.has_joint_checks(),
                    _ => scope.may_return,
                },
                calls: scope.calls + 1,
                table: None,
                exits: Vec::new(),
                ..*scope
            };
            g.statements(&mut inner);
            scope.budget = inner.budget;
            g.returned(&inner)
        });
        if self.swarm.is(Quirk::UncalledFunctions) && self.dice.chance(config::UNCALLED) {
            self.module.functions[callee].is_kept = true;
            return;
        }
        for again in 0..1 + usize::from(self.dice.chance(config::SECOND_CALL)) {
            if again > 0 {
                args = arguments(self, scope);
            }
            let value = self.call(callee, &args);
            self.absorb(scope, |_, _, _| value);
        }
    }
}
