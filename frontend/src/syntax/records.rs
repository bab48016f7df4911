//! Structs, unions and enums.

use nestwise_ir::Type as Number;

use super::declarations::Attributes;
use super::lexer::Kind;
use super::parser::{Meaning, Parsed, Parser};
use super::types::{Field, Layout, Length, RecordInfo, Type};

struct Member<'a> {
    /// Empty for an anonymous struct or union.
    name: &'a str,
    ty: Type<'a>,
    attributes: Attributes,
}

impl<'a> Parser<'a, '_> {
    /// tagged-type: ("struct" | "union" | "enum") name? ("{" ... "}")?, after the keyword
    pub fn tagged_type(&mut self, keyword: &str) -> Parsed<Type<'a>> {
        let mut attributes = Attributes::default();
        self.attributes(&mut attributes)?;
        let tag = if self.token().kind == Kind::Name { self.advance() } else { "" };
        if keyword == "enum" && self.peek() == ":" && self.starts_type(self.peek_second()) {
            self.advance();
            self.specifiers()?;
            attributes.changes_type = true;
        }
        let searched = if matches!(self.peek(), "{" | ";") { 1 } else { self.scopes.len() };
        let known = self.scopes.iter().rev().take(searched).find_map(|scope| scope.tags.get(tag)).cloned();
        let ty = match known {
            _ if keyword == "enum" && self.eat("{") => self.enumerators(attributes)?,
            Some(ty) if self.peek() != "{" => return Ok(ty),
            Some(ty) => ty,
            None if keyword == "enum" => Type::UNKNOWN,
            None => Type::Record(self.program.records.push(RecordInfo::default())),
        };
        if let Some(scope) = self.scopes.last_mut().filter(|_| !tag.is_empty()) {
            scope.tags.insert(tag, ty.clone());
        }
        if let Type::Record(record) = ty
            && self.eat("{")
        {
            let members = self.members()?;
            self.attributes(&mut attributes)?;
            let spelling =
                (self.scopes.len() == 1 && !tag.is_empty()).then(|| (format!("{keyword} {tag}"), self.at));
            self.program.records[record] =
                RecordInfo { spelling, ..self.lay_out(members, keyword == "union", attributes) };
        }
        Ok(ty)
    }

    /// enumerators: (name ("=" conditional)?),* "}"
    fn enumerators(&mut self, mut attributes: Attributes) -> Parsed<Type<'a>> {
        let (mut next, mut negative) = (Some(0), false);
        let mut known = !attributes.changes_type;
        while !self.eat("}") {
            let name = self.name()?;
            self.attributes(&mut Attributes::default())?;
            if self.eat("=") {
                let value = self.conditional()?;
                next = self.constant(&value).filter(|n| *n >= 0 || value.ty.number() != Some(Number::U64));
            }
            let value = next.filter(|value| i32::try_from(*value).is_ok() && !attributes.changes_type);
            known &= value.is_some();
            negative |= value.is_some_and(|value| value < 0);
            self.declare(name, Meaning::Enumerator(value));
            next = value.map(|value| value + 1);
            if self.peek() != "}" {
                self.expect(",")?;
            }
        }
        self.attributes(&mut attributes)?;
        if !known || attributes.packed || attributes.changes_type {
            return Ok(Type::UNKNOWN);
        }
        Ok(Type::Number(if negative { Number::I32 } else { Number::U32 }))
    }

    /// members: (specifiers (declarator (":" conditional)?),* ";")* "}"
    fn members(&mut self) -> Parsed<Vec<Member<'a>>> {
        let mut members = Vec::new();
        while !self.eat("}") {
            if self.eat(";") || self.skip_assertion() {
                continue;
            }
            let specifiers = self.specifiers()?;
            loop {
                let mut declarator = self.declarator(&specifiers)?;
                if self.eat(":") {
                    self.conditional()?;
                    self.attributes(&mut declarator.attributes)?;
                    declarator.ty = Type::Opaque("a bit-field", None);
                }
                members.push(Member {
                    name: declarator.name,
                    ty: declarator.ty,
                    attributes: declarator.attributes,
                });
                if !self.eat(",") {
                    break;
                }
            }
            if self.peek() != "}" {
                self.expect(";")?;
            }
        }
        Ok(members)
    }

    /// After a member whose layout is unknown, so are the offsets and the size.
    fn lay_out(&self, members: Vec<Member<'a>>, union: bool, attributes: Attributes) -> RecordInfo<'a> {
        let natural = !attributes.packed && !attributes.changes_type && self.at < self.packed_from;
        let mut whole = natural.then_some(Layout { bytes: 0, alignment: 1 });
        let mut info = RecordInfo { overlaid: union, ..RecordInfo::default() };
        for Member { name, ty, attributes } in members {
            let layout = match &ty {
                Type::Array(element, Length::Unknown) => {
                    self.layout(element).map(|l| Layout { bytes: 0, ..l })
                }
                _ => self.layout(&ty),
            };
            let mut offset = None;
            whole =
                whole.zip(layout.and_then(|layout| aligned(layout, attributes))).map(|(whole, member)| {
                    let at = *offset.insert(if union { 0 } else { round_up(whole.bytes, member.alignment) });
                    Layout {
                        bytes: whole.bytes.max(at + member.bytes),
                        alignment: whole.alignment.max(member.alignment),
                    }
                });
            whole = whole.filter(|whole| whole.bytes < 1 << 40);
            match ty {
                Type::Record(inner) if name.is_empty() => {
                    let inner = &self.program.records[inner];
                    info.overlaid |= inner.overlaid;
                    info.fields.extend(inner.fields.iter().map(|field| Field {
                        offset: offset.zip(field.offset).map(|(outer, inner)| outer + inner),
                        ..field.clone()
                    }));
                }
                ty => info.fields.push(Field { name, ty, offset }),
            }
        }
        info.layout = whole
            .and_then(|whole| aligned(whole, attributes))
            .map(|whole| Layout { bytes: round_up(whole.bytes, whole.alignment), ..whole });
        info
    }
}

fn aligned(layout: Layout, attributes: Attributes) -> Option<Layout> {
    let asked = attributes.alignment.unwrap_or(1);
    let known = !attributes.packed && (1..1 << 30).contains(&asked);
    known.then_some(Layout { alignment: layout.alignment.max(asked), ..layout })
}

fn round_up(bytes: i64, alignment: i64) -> i64 {
    (bytes + alignment - 1) / alignment * alignment
}
