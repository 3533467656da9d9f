//! Images and samplers. A handle is the address of its descriptor's object, and a sampled image that
//! an instruction made has the sampler's object in place of an offset.

use super::Builder;
use crate::{
    Stop,
    ordering::Reach,
    program::{Action, Detail, ImageStep, MemoryOperands, Slopes, Span, Typed},
};
use assay_ir::{
    Decorations, Def, Inst, Op, PipelineStage, ScalarType, TexelAccess, TypeId, ValueId,
    spirv::{Decoration, ImageOperands, MemoryModel},
};

impl Builder<'_, '_> {
    pub(super) fn image(&mut self, inst: &Inst) -> Result<(), Stop> {
        let (id, module) = (self.current, self.module);
        let (handle, to) = (self.span(inst.args[0])?, self.result()?);
        if inst.op == Op::Image {
            self.copy(handle, to);
            return Ok(());
        }
        let declared = module.types.image(module[inst.args[0]].ty);
        let declared = declared.ok_or_else(|| self.unsupported("on this type"))?;
        let mut step = ImageStep {
            op: inst.op,
            declared,
            component: declared.component,
            handle: handle.start,
            to: self.typed(Some(id))?,
            second: self.typed(inst.args.get(1).copied())?,
            third: Typed::none(),
            lod: Typed::none(),
            offsets: Typed::none(),
            has_gradients: false,
            slopes: Slopes::Unknown,
            memory_operands: MemoryOperands::PLAIN,
        };
        let Some(access) = TexelAccess::of(inst) else {
            self.emit(Action::Image(Box::new(step)));
            return Ok(());
        };
        step.component = declared.component.read_as(access.extends_sign());
        step.third = self.typed(access.third)?;
        step.lod = self.typed(access.lod)?;
        step.offsets = self.typed(access.offset.or(access.offsets))?;
        step.has_gradients = access.gradients.is_some() || inst.op == Op::ImageSampleImplicitLod;
        if step.has_gradients && self.ports.is_some() {
            step.slopes = self.slopes(&access)?;
            step.lod =
                self.typed(access.mask.contains(ImageOperands::BIAS).then(|| inst.args[2]))?;
        }
        if module.memory_model == MemoryModel::Vulkan {
            step.memory_operands.private = !access.mask.contains(ImageOperands::NON_PRIVATE_TEXEL);
            step.memory_operands.coherent = access.scope.is_some();
        }
        let relaxed = self.relaxed_source(access.image);
        if let (Op::ImageWrite, Some(texel)) = (inst.op, access.third) {
            let moved = self.scratch(step.third.span.len)?;
            self.transfer(step.third.span, moved, module[texel].ty)?;
            self.moved_by(relaxed, moved, module[texel].ty)?;
            step.third.span = moved;
        }
        self.emit(Action::Image(Box::new(step)));
        if module.shape(id).is_some() {
            self.moved(to, module[id].ty)?;
            self.moved_by(relaxed, to, module[id].ty)?;
        }
        Ok(())
    }

    /// Fragments run in quads for the sake of a level only if an image or a sampler makes it count.
    fn slopes(&mut self, access: &TexelAccess) -> Result<Slopes, Stop> {
        if let Some([across, down]) = access.gradients {
            return Ok(Slopes::Given([self.span(across)?, self.span(down)?]));
        }
        self.leave_trail();
        let level_counts = self.input.bindings.images.iter().any(|each| {
            each.bound.image().is_some_and(|image| image.levels > 1)
                || each.bound.sampler().is_some_and(|it| it.minify != it.magnify)
        });
        if !level_counts || self.input.survey.stage != PipelineStage::Fragment {
            return Ok(Slopes::Unknown);
        }
        let corners = self.scratch(3 * self.span(access.coordinate)?.len)?;
        self.meet(
            Op::ImageSampleImplicitLod,
            Reach::Subgroup,
            &[access.coordinate],
            corners,
            Detail::Corners,
        )?;
        Ok(Slopes::Corners(corners))
    }

    fn typed(&self, value: Option<ValueId>) -> Result<Typed, Stop> {
        let Some(value) = value else { return Ok(Typed::none()) };
        let (types, ty) = (&self.module.types, self.module[value].ty);
        let component = types.component(ty).or_else(|| types.component(types.part(ty, 0)?));
        Ok(Typed { span: self.span(value)?, ty: component.unwrap_or(ScalarType::U32) })
    }

    /// Moves a value as another instruction would, if there is one.
    fn moved_by(&mut self, mover: Option<ValueId>, value: Span, ty: TypeId) -> Result<(), Stop> {
        let Some(mover) = mover else { return Ok(()) };
        let current = std::mem::replace(&mut self.current, mover);
        let moved = self.moved(value, ty);
        self.current = current;
        moved
    }

    /// What has `RelaxedPrecision` on a handle's way from its variable, so that texels may be narrowed.
    /// A parameter may be any image.
    fn relaxed_source(&self, handle: ValueId) -> Option<ValueId> {
        let module = self.module;
        let is_relaxed =
            |&value: &ValueId| module[value].decorations.has(Decoration::RelaxedPrecision);
        let source = |&value: &ValueId| module[value].inst()?.args.first().copied();
        let way = Vec::from_iter(std::iter::successors(Some(handle), source));
        let is_passed = way.last().is_some_and(|&root| module[root].def == Def::Parameter);
        let variables = self.input.survey.globals.iter().filter(|&&variable| {
            let held = module.types.pointee(module[variable].ty);
            is_passed && held.is_some_and(|held| module.types.handle(held).is_some())
        });
        way.iter().chain(variables).copied().find(is_relaxed)
    }

    pub(super) fn load_handle(&mut self, pointer: ValueId) -> Result<(), Stop> {
        if !self.module.types[self.module[self.current].ty].is_handle() {
            return Err(self.unsupported("on an array of images or samplers"));
        }
        let (from, to) = (self.span(pointer)?, self.result()?);
        self.copy(from, to);
        Ok(())
    }

    /// VUID-RuntimeSpirv-SampledImageArrayNonUniformIndexing-10135 and its kin.
    pub(super) fn check_chosen_handle(&mut self) -> Result<(), Stop> {
        if self.input.survey.must_choose_uniformly(self.module, self.current) {
            let scope = if self.input.survey.stage.has_workgroups() {
                Reach::Workgroup
            } else {
                Reach::Device
            };
            self.emit(Action::Uniform { value: self.span(self.current)?, scope });
        }
        Ok(())
    }
}
