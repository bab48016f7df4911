//! Translates a function's variables, control flow and calls.
//!
//! Every vector has 128 bits. One of two four-byte lanes has anything in the other two, and a mask is a
//! full vector of integers that are 0 or -1.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    self, AbiParam, ExtFuncData, ExternalName, FuncRef, InstBuilder, Signature, StackSlotData, StackSlotKind,
    UserExternalName, Value, types,
};
use cranelift_codegen::isa::TargetIsa;
use cranelift_entity::{EntityRef, PrimaryMap};
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder, FunctionBuilderContext, Variable};
use nestwise_ir::Type;

use super::memory::unaligned;
use crate::host::Hook;
use crate::lir::{Function, Instr, Reg, Shape};
use crate::machine_code::Symbol;

/// Also gives the symbols that the function's external names number.
pub(super) fn translate(function: &Function, isa: &dyn TargetIsa) -> (ir::Function, Vec<Symbol>) {
    let mut translated = ir::Function::new();
    translated.signature = Signature::new(isa.default_call_conv());
    translated.signature.params = vec![AbiParam::new(types::I64); 4];
    translated.signature.returns = vec![AbiParam::new(types::I64)];
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut translated, &mut context);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    builder.seal_block(entry);
    let arguments = builder.block_params(entry).to_vec();
    // Cranelift aligns a slot to no more than the stack's 16 bytes.
    let area = StackSlotData::new(StackSlotKind::ExplicitSlot, function.stack_bytes + 64, 4);
    let area = builder.create_sized_stack_slot(area);
    let variables = function.regs.values().map(|&shape| builder.declare_var(register_type(shape))).collect();
    let mut translator = Translator { function, builder, variables, arguments, area, symbols: Vec::new() };
    translator.block(&function.body);
    translator.instr(&Instr::Return(0));
    let Translator { builder, symbols, .. } = translator;
    builder.finalize(isa.frontend_config());
    (translated, symbols)
}

pub(super) struct Translator<'a> {
    function: &'a Function,
    builder: FunctionBuilder<'a>,
    variables: PrimaryMap<Reg, Variable>,
    /// The host, then each [`crate::lir::Argument`].
    pub arguments: Vec<Value>,
    pub area: ir::StackSlot,
    symbols: Vec<Symbol>,
}

impl<'a> Translator<'a> {
    fn block(&mut self, block: &[Instr]) {
        for instr in block {
            self.instr(instr);
            if matches!(instr, Instr::Return(_)) {
                let unreachable = self.builder.create_block();
                self.enter(unreachable);
            }
        }
    }

    fn instr(&mut self, instr: &Instr) {
        match *instr {
            Instr::Set(reg, ref op) => {
                let value = self.operation(self.shape(reg), op);
                self.builder.def_var(self.variables[reg], value);
            }
            Instr::Store { element, address, value, mask } => self.store(element, address, value, mask),
            Instr::If { cond, ref then, ref otherwise } => {
                let holds = self.value(cond);
                self.branch(holds, |this| this.block(then), |this| this.block(otherwise));
            }
            Instr::Loop { counter, last, step, ref body } => {
                let (top, end) = (self.builder.create_block(), self.builder.create_block());
                let test = |this: &mut Self| {
                    let (counter, last) = (this.value(counter), this.value(last));
                    let goes_on = this.ins().icmp(IntCC::SignedLessThanOrEqual, counter, last);
                    this.ins().brif(goes_on, top, &[], end, &[]);
                };
                test(self);
                self.builder.switch_to_block(top);
                self.block(body);
                let (now, step) = (self.value(counter), self.ins().iconst(types::I64, step));
                let next = self.ins().iadd(now, step);
                self.builder.def_var(self.variables[counter], next);
                test(self);
                self.builder.seal_block(top);
                self.enter(end);
            }
            // Cranelift has no such instruction.
            Instr::Prefetch(..) => {}
            Instr::Hook { hook, ref arguments, result } => self.hook(hook, arguments, result),
            Instr::Return(value) => {
                let value = self.ins().iconst(types::I64, value);
                self.ins().return_(&[value]);
            }
        }
    }

    fn enter(&mut self, block: ir::Block) {
        self.builder.switch_to_block(block);
        self.builder.seal_block(block);
    }

    pub fn branch(&mut self, holds: Value, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let [first, second, end] = [(); 3].map(|()| self.builder.create_block());
        self.ins().brif(holds, first, &[], second, &[]);
        self.enter(first);
        then(self);
        self.ins().jump(end, &[]);
        self.enter(second);
        otherwise(self);
        self.ins().jump(end, &[]);
        self.enter(end);
    }

    /// Evaluates only the one that is chosen.
    pub fn choose(
        &mut self,
        holds: Value,
        ty: ir::Type,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let result = self.builder.declare_var(ty);
        let keep = |value: Value, this: &mut Self| this.builder.def_var(result, value);
        self.branch(holds, |this| keep(then(this), this), |this| keep(otherwise(this), this));
        self.builder.use_var(result)
    }

    fn hook(&mut self, hook: Hook, arguments: &[Reg], result: Option<Reg>) {
        let host = self.arguments[0];
        let values: Vec<Value> =
            [host].into_iter().chain(arguments.iter().map(|&reg| self.value(reg))).collect();
        let signature = self.signature(types::I64, values.len());
        let callee = self.ins().load(types::I64, unaligned(), host, hook.table_offset());
        let call = self.ins().call_indirect(signature, callee, &values);
        if let Some(reg) = result {
            self.builder.def_var(self.variables[reg], self.builder.inst_results(call)[0]);
        }
    }

    fn signature(&mut self, ty: ir::Type, arity: usize) -> ir::SigRef {
        let call_conv = self.builder.func.signature.call_conv;
        let (params, returns) = (vec![AbiParam::new(ty); arity], vec![AbiParam::new(ty)]);
        self.builder.import_signature(Signature { params, returns, call_conv })
    }

    pub fn import(&mut self, symbol: Symbol) -> FuncRef {
        if let Some(known) = self.symbols.iter().position(|&known| known == symbol) {
            return FuncRef::new(known);
        }
        let signature = match symbol {
            Symbol::Math(function, ty) => self.signature(scalar_type(ty), function.arity()),
            Symbol::Function(_) => self.signature(types::I64, 4),
        };
        let name = self
            .builder
            .func
            .declare_imported_user_function(UserExternalName::new(0, self.symbols.len() as u32));
        self.symbols.push(symbol);
        let name = ExternalName::user(name);
        self.builder.import_function(ExtFuncData { name, signature, colocated: false, patchable: false })
    }

    pub fn call(&mut self, symbol: Symbol, arguments: &[Value]) -> Value {
        let callee = self.import(symbol);
        let call = self.ins().call(callee, arguments);
        self.builder.inst_results(call)[0]
    }

    pub fn ins(&mut self) -> FuncInstBuilder<'_, 'a> {
        self.builder.ins()
    }

    pub fn value(&mut self, reg: Reg) -> Value {
        self.builder.use_var(self.variables[reg])
    }

    pub fn type_of(&self, value: Value) -> ir::Type {
        self.builder.func.dfg.value_type(value)
    }

    pub fn shape(&self, reg: Reg) -> Shape {
        self.function.regs[reg]
    }
}

pub(super) fn lane_type(shape: Shape) -> Type {
    shape.element().unwrap_or(if shape.lane_count() == 2 { Type::I64 } else { Type::I32 })
}

pub(super) fn scalar_type(ty: Type) -> ir::Type {
    match ty {
        Type::F32 => types::F32,
        Type::F64 => types::F64,
        _ => [types::I8, types::I16, types::I32, types::I64][ty.bytes().ilog2() as usize],
    }
}

pub(super) fn vector_type(ty: Type) -> ir::Type {
    scalar_type(ty).by(16 / ty.bytes()).expect("every type has a vector of 128 bits")
}

pub(super) fn register_type(shape: Shape) -> ir::Type {
    if shape.lane_count() == 1 { scalar_type(lane_type(shape)) } else { vector_type(lane_type(shape)) }
}
