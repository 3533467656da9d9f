//! What one stage hands to the next, before either has a variable for it.

use super::{locations::Spot, scene::Scene};
use crate::{
    checks::{Part, Tree},
    config::draw as config,
    dice::Dice,
    program::Generator,
    shape::Shape,
};
use assay_ir::{
    Class, Construct, Feature, FloatFormat, PipelineStage, ScalarType,
    spirv::{Capability, Decoration},
};

/// How the fragment stage gets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    Flat,
    Smooth,
    NoPerspective,
    PerVertex,
    PerPrimitive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Scalar,
    Vector,
    Array,
    Matrix,
    Struct,
}

#[derive(Clone, Debug)]
pub struct Varying {
    pub tree: Tree,
    pub manner: Manner,
    /// `Centroid` or `Sample`.
    pub sampling: Option<Decoration>,
    pub is_patch: bool,
    pub spot: Spot,
    /// Varyings with the same number are the members of one block.
    pub block: Option<usize>,
}

/// The interface between two stages.
#[derive(Default)]
pub struct Link {
    pub varyings: Vec<Varying>,
    /// Whether the first of them only says which vertex it is, for a stage that cannot tell.
    pub is_numbered: bool,
}

impl Manner {
    pub fn is_interpolated(self) -> bool {
        matches!(self, Self::Smooth | Self::NoPerspective)
    }

    pub fn decoration(self) -> Option<Decoration> {
        match self {
            Self::Flat => Some(Decoration::Flat),
            Self::Smooth => None,
            Self::NoPerspective => Some(Decoration::NoPerspective),
            Self::PerVertex => Some(Decoration::PerVertexKHR),
            Self::PerPrimitive => Some(Decoration::PerPrimitiveEXT),
        }
    }
}

impl Varying {
    fn new(tree: Tree, manner: Manner) -> Self {
        Self { tree, manner, sampling: None, is_patch: false, spot: Spot::default(), block: None }
    }
}

fn is_interpolable(scalar: ScalarType) -> bool {
    scalar.class() == Class::Float && scalar.bits() <= 32
}

impl Generator<'_> {
    /// The outputs of the current stage: most of the `given` inputs again, and some new ones. With
    /// them comes the index of the input that each hands on.
    pub(super) fn plan_link(&mut self, scene: &Scene, given: &Link) -> (Link, Vec<Option<usize>>) {
        let is_numbered = self.interface.later_stages > 1;
        let mut wanted = Vec::new();
        for (index, input) in given.varyings.iter().enumerate().skip(given.is_numbered.into()) {
            if self.dice.chance(config::HANDED_ON) {
                wanted
                    .push((Varying { is_patch: false, block: None, ..input.clone() }, Some(index)));
            }
        }
        let (least, most) = match given.varyings.is_empty() {
            true => self.dice.weighted(config::VARYINGS),
            false => config::LATER_VARYINGS,
        };
        let scalars = self.varying_scalars();
        for _ in 0..self.dice.within(least..=most) {
            wanted.push((self.draw_varying(scene, &scalars), None));
        }
        self.dice.shuffle(&mut wanted);
        if is_numbered {
            wanted.insert(0, (Varying::new(Tree::Leaf(Shape::U32), Manner::Flat), None));
        }
        let has_components = self.support.takes_decoration(Decoration::Component)
            && self.dice.chance(config::COMPONENTS);
        let (mut link, mut origins) = (Link { varyings: Vec::new(), is_numbered }, Vec::new());
        for (varying, origin) in wanted {
            if let Some(placed) = varying.placed(&mut self.dice, &link.varyings, has_components) {
                link.varyings.push(placed);
                origins.push(origin);
            }
        }
        self.gather_blocks(&mut link);
        (link, origins)
    }

    /// A few, so that varyings are often alike enough to be merged or packed.
    fn varying_scalars(&mut self) -> Vec<ScalarType> {
        let (support, swarm) = (self.support, &self.swarm);
        let is_offered = |bits| match bits {
            16 => support.can(Capability::StorageInputOutput16),
            64 => support.features.takes(Construct::WideVarying),
            _ => false,
        };
        let ints = swarm.widths.iter().copied().filter(|&bits| is_offered(bits));
        let floats = (swarm.formats.iter().copied())
            .filter(|format| format.is_ieee() && is_offered(format.bits()));
        let ints = Vec::from_iter(ints.chain([32]).map(|bits| swarm.int_of(&mut self.dice, bits)));
        let floats = floats.chain([FloatFormat::F32]).map(ScalarType::Float);
        self.dice.subset(&Vec::from_iter(ints.into_iter().chain(floats)), config::SCALAR)
    }

    fn draw_varying(&mut self, scene: &Scene, scalars: &[ScalarType]) -> Varying {
        let (scalar, support) = (self.dice.pick(scalars), self.support);
        let manner = self.dice.weighted_where(config::MANNERS, |manner| {
            manner.decoration().is_none_or(|it| support.takes_decoration(it))
                && match manner {
                    Manner::Flat => true,
                    Manner::Smooth | Manner::NoPerspective => is_interpolable(scalar),
                    Manner::PerVertex => {
                        support.can(Capability::FragmentBarycentricKHR) && !scene.may_turn()
                    }
                    Manner::PerPrimitive => scene.has(PipelineStage::Mesh),
                }
        });
        let manner = manner.unwrap_or(Manner::Flat);
        let form = self.dice.weighted_where(config::FORMS, |form| match form {
            Form::Scalar | Form::Vector => true,
            _ if !support.features.takes(Construct::AggregateVarying) => false,
            Form::Matrix => scalar.class() == Class::Float,
            Form::Array | Form::Struct => true,
        });
        let fellows = Vec::from_iter(
            scalars.iter().copied().filter(|&it| !manner.is_interpolated() || is_interpolable(it)),
        );
        let tree = self.varying_tree(form.unwrap_or(Form::Scalar), scalar, &fellows);
        let mut varying = Varying::new(tree, manner);
        if manner.is_interpolated() && self.dice.chance(config::SAMPLING) {
            varying.sampling =
                self.dice.pick_where(&[Decoration::Centroid, Decoration::Sample], |it| {
                    support.takes_decoration(it)
                        && (it == Decoration::Centroid
                            || support.can(Capability::SampleRateShading))
                });
        }
        varying.is_patch = self.graphics_stage() == Some(PipelineStage::TessellationControl)
            && self.dice.chance(config::PATCH);
        varying
    }

    /// The later members of a struct are of any of the `fellows`.
    fn varying_tree(&mut self, form: Form, scalar: ScalarType, fellows: &[ScalarType]) -> Tree {
        let part = |g: &mut Self, scalar| {
            let form = g.dice.pick(&[Form::Scalar, Form::Vector]);
            Part::plain(g.varying_tree(form, scalar, fellows))
        };
        match form {
            Form::Scalar => Tree::Leaf(Shape::scalar(scalar)),
            Form::Vector => Tree::Leaf(Shape::vector(scalar, self.dice.within(2..=4))),
            Form::Matrix => {
                let (count, columns) = (self.dice.within(2..=4), self.dice.within(config::LENGTH));
                Tree::Leaf(Shape { scalar, count, columns })
            }
            Form::Array => {
                Tree::Array(Box::new(part(self, scalar)), self.dice.within(config::LENGTH))
            }
            Form::Struct => {
                let other = self.dice.pick(fellows);
                Tree::Struct(vec![part(self, scalar), part(self, other)])
            }
        }
    }

    fn gather_blocks(&mut self, link: &mut Link) {
        if !(self.support.features.takes(Construct::BlockVarying)
            && self.dice.chance(config::BLOCKS))
        {
            return;
        }
        for varying in link.varyings.iter_mut().skip(link.is_numbered.into()) {
            // The others have another outer array, or none, and so cannot be in the same variable.
            let is_usual = !varying.is_patch
                && !matches!(varying.manner, Manner::PerVertex | Manner::PerPrimitive);
            varying.block =
                (is_usual && self.dice.coin()).then(|| self.dice.below(config::MOST_BLOCKS));
        }
    }

    /// The inputs that the fragment stage declares. It leaves some out, and may take only the start
    /// of a vector.
    pub(super) fn fragment_inputs(&mut self, link: &Link) -> Vec<Varying> {
        let mut inputs = link.varyings.clone();
        inputs.retain(|it| it.block.is_some() || !self.dice.chance(config::UNDECLARED));
        let may_shorten =
            self.support.has(Feature::Maintenance4) && self.dice.chance(config::SHORTER);
        for input in inputs.iter_mut().filter(|it| may_shorten && it.block.is_none()) {
            if let Tree::Leaf(shape @ Shape { count: 3.., columns: 1, .. }) = &mut input.tree {
                shape.count -= 1;
                self.requires.insert(Feature::Maintenance4);
            }
        }
        inputs
    }
}
