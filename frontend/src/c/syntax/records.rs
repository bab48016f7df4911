//! Structs, unions and enums.

use nestwise_ir::Type as Number;

use super::attributes::{Alignment, Attributes};
use super::lexer::Kind;
use super::parser::{Meaning, Parsed, Parser};
use super::types::{Field, Layout, Length, Record, RecordInfo, Type, TypeName};

struct Member<'a> {
    /// Empty for an anonymous struct or union.
    name: &'a str,
    ty: Type<'a>,
    attributes: Attributes,
    /// What a typedef has in place of the type's own.
    alignment: Option<Alignment>,
    is_copied: bool,
}

impl<'a> Parser<'a, '_> {
    /// tagged-type: ("struct" | "union" | "enum") name? ("{" ... "}")?, after the keyword
    pub fn tagged_type(&mut self, keyword: &'a str) -> Parsed<Type<'a>> {
        let mut attributes = Attributes::default();
        self.attributes(&mut attributes)?;
        let tag = if self.token().kind == Kind::Name { self.advance() } else { "" };
        if keyword == "enum" && self.peek() == ":" && self.starts_type(self.peek_second()) {
            self.advance();
            self.specifiers()?;
            attributes.changes_type = true;
        }
        let searched = if matches!(self.peek(), "{" | ";") { 1 } else { self.scopes.len() };
        let known = self.scopes.iter().rev().take(searched).find_map(|scope| scope.tags.get(tag));
        let ty = match known.map(|known| known.0.clone()) {
            _ if keyword == "enum" && self.eat("{") => self.enumerators(attributes)?,
            Some(ty) if self.peek() != "{" => return Ok(ty),
            Some(ty) => ty,
            None if keyword == "enum" => Type::UNKNOWN,
            None => Type::Record(self.program.records.push(RecordInfo::default())),
        };
        if let Some(scope) = self.scopes.last_mut().filter(|_| !tag.is_empty()) {
            scope.tags.entry(tag).or_insert((ty.clone(), self.at)).0 = ty.clone();
        }
        if let Type::Record(record) = ty
            && self.eat("{")
        {
            let members = self.members()?;
            self.attributes(&mut attributes)?;
            let names = std::mem::take(&mut self.program.records[record].names);
            self.program.records[record] = RecordInfo {
                names,
                complete_at: self.at,
                ..self.lay_out(members, keyword == "union", attributes)
            };
            if !tag.is_empty() {
                self.name_record(record, Some(keyword), tag);
            }
        }
        Ok(ty)
    }

    /// Notes a tag, or without a keyword a typedef, that is declared here.
    pub fn name_record(&mut self, record: Record, keyword: Option<&'a str>, name: &'a str) {
        let tag = self.scopes.last().and_then(|scope| scope.tags.get(name)).filter(|_| keyword.is_some());
        let (declared_at, file_scope) = (tag.map_or(self.at, |tag| tag.1), self.scopes.len() == 1);
        self.program.records[record].names.push(TypeName { keyword, name, declared_at, file_scope });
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
                    alignment: declarator.alignment,
                    is_copied: specifiers.is_copied,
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
        let realigned = attributes.alignment.is_some();
        let mut info = RecordInfo { overlaid: union, realigned, ..RecordInfo::default() };
        for Member { name, ty, attributes, alignment, is_copied } in members {
            info.realigned |= attributes.alignment.is_some()
                || alignment.is_some()
                || is_copied
                || ty.is_realigned(&self.program.records);
            let layout = match &ty {
                Type::Array(element, Length::Unknown) => {
                    self.layout(element).map(|l| Layout { bytes: 0, ..l })
                }
                _ => self.layout(&ty),
            };
            let layout = layout.and_then(|layout| match alignment {
                Some(alignment) => Some(Layout { alignment: alignment.bytes()?, ..layout }),
                None => Some(layout),
            });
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
    let asked = attributes.alignment.map_or(Some(1), Alignment::bytes)?;
    (!attributes.packed).then_some(Layout { alignment: layout.alignment.max(asked), ..layout })
}

fn round_up(bytes: i64, alignment: i64) -> i64 {
    (bytes + alignment - 1) / alignment * alignment
}
