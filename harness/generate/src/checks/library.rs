//! Calls that are worth linking: parameters with attributes, and functions and tables that several
//! callers share.

use crate::{config::link as config, dice::Dice, program::Generator, shape::Shape, values::Domain};
use assay_ir::{
    Build, Class, Decoration, Def, FunctionId, Op, ValueId,
    spirv::{self, BuiltIn, FunctionParameterAttribute as Attribute, StorageClass},
};

/// An array in constant memory, and its length.
type Table = (ValueId, u32);

/// How a parameter is passed.
#[derive(Clone, Copy, PartialEq)]
enum Passing {
    Value,
    /// A pointer that the callee only reads through.
    Lent,
    /// A pointer to what the callee changes for its caller.
    Shared,
    /// A pointer to a struct, of which the callee changes its own copy.
    Copied,
}

/// Each caller passes integers of these shapes in these ways.
#[derive(Clone)]
struct Callee {
    function: FunctionId,
    parameters: Vec<(Shape, Passing)>,
}

impl Generator<'_> {
    /// Functions that each may call those before them, and read one table.
    pub(super) fn library_check(&mut self) -> Option<String> {
        let (element, length) =
            (self.swarm.shape(&mut self.dice, Class::Int), self.dice.within(config::TABLE_LENGTH));
        let parts = (0..length).map(|_| self.draw_constant(element, Domain::Any)).collect();
        let ty = self.ty(element);
        let ty = self.array(ty, length, None);
        let contents = self.module.add(ty, Def::Composite(parts));
        let table = (self.variable(StorageClass::UniformConstant, ty, Some(contents)), length);
        let mut callees = Vec::new();
        for _ in 0..self.dice.within(config::DEPTH) {
            callees.push(self.callee(&callees, table));
        }
        let mut pool = Vec::from([(); 2].map(|()| {
            let shape = self.swarm.shape(&mut self.dice, Class::Int);
            self.draw_input(shape, Domain::Any)
        }));
        let given = pool.len();
        self.look_up(&mut pool, table);
        self.call_with(&mut pool, callees.last()?);
        self.call_one_of(&mut pool, &callees);
        pool.split_off(given).into_iter().for_each(|value| self.output(value));
        Some("calls".to_owned())
    }

    fn callee(&mut self, earlier: &[Callee], table: Table) -> Callee {
        use Passing::*;
        let count = self.dice.within(config::PARAMETERS);
        let draw = |_| {
            let passing = self.dice.pick(&[Value, Value, Value, Lent, Shared, Copied]);
            (self.swarm.shape(&mut self.dice, Class::Int), passing)
        };
        let parameters = Vec::from_iter((0..count).map(draw));
        let like = |&(shape, passing): &_| {
            let ty = self.held_type(shape, passing);
            let ty = if passing == Value {
                ty
            } else {
                self.module.types.pointer(StorageClass::Function, ty)
            };
            self.module.add(ty, Def::Undef)
        };
        let like = Vec::from_iter(parameters.iter().map(like));
        let function = self.define(&like, |g, own| {
            let received = own.iter().zip(&parameters).map(|(&it, &how)| g.receive(it, how));
            let cells = Vec::from_iter(received);
            let mut pool = Vec::from_iter(cells.iter().map(|&cell| g.value_of(cell)));
            if g.dice.chance(config::READS_ITS_ID) {
                let id = g.built_in(BuiltIn::GlobalInvocationId);
                pool.push(g.extract(id, 0));
            }
            g.look_up(&mut pool, table);
            earlier.last().into_iter().for_each(|callee| g.call_with(&mut pool, callee));
            for (&cell, &(shape, passing)) in cells.iter().zip(&parameters) {
                if matches!(passing, Shared | Copied) {
                    let changed = g.total(&pool, shape, 1);
                    let changed = g.with_constant(Op::IAdd, changed, 1);
                    g.store(cell, changed);
                }
            }
            let shape = g.swarm.shape(&mut g.dice, Class::Int);
            let start = g.total(&pool, shape, 1);
            Some(pool.iter().fold(start, |sum, &other| {
                let other = g.adapt(other, shape);
                g.op(Op::IAdd, shape, &[sum, other])
            }))
        });
        Callee { function, parameters }
    }

    fn held_type(&mut self, shape: Shape, passing: Passing) -> assay_ir::TypeId {
        let [word, ty] = [Shape::U32, shape].map(|shape| self.ty(shape));
        if passing == Passing::Copied { self.module.types.plain_struct(&[word, ty]) } else { ty }
    }

    /// The integer that is passed in this way, or a pointer to it.
    fn value_cell(&mut self, passed: ValueId, (shape, passing): (Shape, Passing)) -> ValueId {
        let (member, ty) = (self.word(1), self.ty(shape));
        if passing == Passing::Copied { self.chain(passed, &[member], ty) } else { passed }
    }

    /// Gives a parameter attributes that are true of it.
    fn receive(&mut self, parameter: ValueId, (shape, passing): (Shape, Passing)) -> ValueId {
        let attribute = match passing {
            Passing::Value if shape.count > 1 || shape.bits() >= 32 => None,
            Passing::Value => self.dice.pick(&[None, Some(Attribute::Zext), Some(Attribute::Sext)]),
            Passing::Lent => {
                self.dice.pick(&[None, Some(Attribute::NoWrite), Some(Attribute::NoAlias)])
            }
            Passing::Shared => self.dice.pick(&[None, Some(Attribute::NoAlias)]),
            Passing::Copied => Some(Attribute::ByVal),
        };
        let decoration =
            attribute.map(|it| Decoration::Number(spirv::Decoration::FuncParamAttr, it as u32));
        self.module[parameter].decorations.extend(decoration);
        self.value_cell(parameter, (shape, passing))
    }

    /// Adds to the pool an element of the table, at times.
    fn look_up(&mut self, pool: &mut Vec<ValueId>, (table, length): Table) {
        let element = self
            .module
            .types
            .pointee(self.module[table].ty)
            .and_then(|ty| self.module.types.part(ty, 0));
        if let Some(element) = element.filter(|_| self.dice.coin()) {
            let index = self.total(pool, Shape::U32, 0);
            let index = self.with_constant(Op::UMod, index, length.into());
            let pointer = self.chain(table, &[index], element);
            pool.push(self.load(pointer));
        }
    }

    fn call_one_of(&mut self, pool: &mut Vec<ValueId>, callees: &[Callee]) {
        if let Some(callee) = callees.get(self.dice.below(callees.len() + 1)) {
            self.call_with(pool, callee);
        }
    }

    /// Adds to the pool the result, and what the callee has left of the caller's variables.
    fn call_with(&mut self, pool: &mut Vec<ValueId>, callee: &Callee) {
        let (mut args, mut cells) = (Vec::new(), Vec::new());
        for &(shape, passing) in &callee.parameters {
            let value = self.total(pool, shape, 0);
            if passing == Passing::Value {
                args.push(value);
                continue;
            }
            let ty = self.held_type(shape, passing);
            let variable = self.variable(StorageClass::Function, ty, None);
            let cell = self.value_cell(variable, (shape, passing));
            self.store(cell, value);
            args.push(variable);
            cells.extend((passing != Passing::Lent).then_some(cell));
        }
        pool.push(self.call(callee.function, &args));
        pool.extend(cells.into_iter().map(|cell| self.load(cell)));
    }
}
