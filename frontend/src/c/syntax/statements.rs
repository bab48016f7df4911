//! Statements, and the pragmas before them.

use super::ast::{Expr, Loop, Stmt, StmtKind};
use super::attributes::Attributes;
use super::lexer::Kind;
use super::parser::{Parsed, Parser, is_opt_out};
use super::pragma::{self, OpenMp};

impl<'a> Parser<'a, '_> {
    /// statement: pragma* unlabelled-statement
    pub fn statement(&mut self) -> Parsed<Stmt<'a>> {
        let (mut stmt, pragmas) = self.pragmas();
        let outer_reads = std::mem::take(&mut self.length_reads);
        if self.peek() != "}" {
            stmt.kind = self.nested(Self::statement_kind)?;
        }
        stmt.tokens.end = self.at;
        stmt.also_reads = std::mem::replace(&mut self.length_reads, outer_reads);
        // A statement holds one directive, so each further one gets a block around it.
        for pragma in pragmas.into_iter().rev() {
            if pragma.standalone {
                let mut alone = self.empty_statement();
                (alone.tokens, alone.openmp) = (stmt.tokens.start..stmt.tokens.start, Some(Box::new(pragma)));
                stmt = self.enclose(vec![alone, stmt]);
                continue;
            }
            if stmt.openmp.is_some() {
                stmt = self.enclose(vec![stmt]);
            }
            stmt.also_reads.extend(&pragma.reads);
            stmt.openmp = Some(Box::new(pragma));
        }
        if let StmtKind::Block(list) = &mut stmt.kind
            && stmt.openmp.is_some()
            && let Some(inner) = list.iter_mut().find(|inner| inner.start.offset == stmt.start.offset)
        {
            inner.start = self.last_binding_pragma(inner.tokens.start).unwrap_or(inner.start);
        }
        Ok(stmt)
    }

    fn last_binding_pragma(&self, token: usize) -> Option<super::lexer::Place> {
        let mut directives = self.directives(token..token + 1).iter();
        directives.rfind(|directive| pragma::words(directive.text).first() == Some(&"omp")).map(|d| d.place)
    }

    fn empty_statement(&self) -> Stmt<'a> {
        Stmt {
            kind: StmtKind::Block(Vec::new()),
            tokens: self.at..self.at,
            start: self.token().place,
            openmp: None,
            opted_out: false,
            also_reads: Vec::new(),
        }
    }

    fn enclose(&self, list: Vec<Stmt<'a>>) -> Stmt<'a> {
        let last = &list[list.len() - 1];
        let (tokens, start) = (last.tokens.clone(), last.start);
        Stmt { kind: StmtKind::Block(list), tokens, start, ..self.empty_statement() }
    }

    /// An empty statement that starts at the pragmas before the next token, and the live OpenMP ones.
    fn pragmas(&mut self) -> (Stmt<'a>, Vec<OpenMp<'a>>) {
        let mut stmt = self.empty_statement();
        let mut live = Vec::new();
        for directive in self.directives(self.at.max(self.pragmas_from)..self.at + 1) {
            let words = pragma::words(directive.text);
            stmt.opted_out |= is_opt_out(directive);
            if pragma::binds_to_statement(&words) && directive.place.offset < stmt.start.offset {
                stmt.start = directive.place;
            }
            live.extend(OpenMp::parse(&words, self.options, &|name| self.variable_named(name)));
        }
        self.pragmas_from = self.at + 1;
        (stmt, live)
    }

    fn statement_kind(&mut self) -> Parsed<StmtKind<'a>> {
        if self.token().kind == Kind::Name && self.peek_second() == ":" && self.peek() != "default" {
            let label = self.advance();
            self.advance();
            return Ok(StmtKind::Label(label, Box::new(self.statement()?)));
        }
        if self.skip_assertion() {
            return self.ended(StmtKind::Block(Vec::new()));
        }
        if self.starts_declaration() {
            return self.declaration();
        }
        let start = self.at;
        match self.advance() {
            ";" => Ok(StmtKind::Block(Vec::new())),
            "{" => self.block(),
            "if" => {
                let (condition, then) = (self.condition()?, Box::new(self.statement()?));
                let otherwise = if self.eat("else") { Some(Box::new(self.statement()?)) } else { None };
                Ok(StmtKind::If(condition, then, otherwise))
            }
            "for" => self.for_loop(),
            "while" => {
                let (condition, body) = (Some(self.condition()?), self.statement()?);
                let inner = Loop { init: None, condition, step: None, body, tests_last: false };
                Ok(StmtKind::Loop(Box::new(inner.with_breaks_as_bounds())))
            }
            "do" => {
                let body = self.statement()?;
                self.expect("while")?;
                let condition = Some(self.condition()?);
                self.ended(StmtKind::Loop(Box::new(Loop {
                    init: None,
                    condition,
                    step: None,
                    body,
                    tests_last: true,
                })))
            }
            "switch" => Ok(StmtKind::Switch(self.condition()?, Box::new(self.statement()?))),
            keyword @ ("case" | "default") => {
                let mut values = Vec::new();
                if keyword == "case" {
                    values.push(self.conditional()?);
                    if self.eat("...") {
                        values.push(self.conditional()?);
                    }
                }
                self.expect(":")?;
                Ok(StmtKind::Case(values, Box::new(self.statement()?)))
            }
            "goto" if self.peek() == "*" => self.lost("it has a computed goto"),
            "goto" => {
                let label = self.name()?;
                self.ended(StmtKind::Goto(label))
            }
            "break" => self.ended(StmtKind::Break),
            "continue" => self.ended(StmtKind::Continue),
            "return" => Ok(StmtKind::Return(self.expression_before(";")?)),
            "asm" | "__asm" | "__asm__" if self.lookup("asm").is_none() => self.assembly(),
            _ => {
                self.at = start;
                let expr = self.expression()?;
                self.ended(StmtKind::Expr(expr))
            }
        }
    }

    fn ended(&mut self, kind: StmtKind<'a>) -> Parsed<StmtKind<'a>> {
        self.expect(";").map(|()| kind)
    }

    /// block: statement* "}"
    fn block(&mut self) -> Parsed<StmtKind<'a>> {
        self.open_scope();
        let mut list = Vec::new();
        while self.peek() != "}" {
            list.push(self.statement()?);
        }
        let trailing = self.statement()?;
        if matches!(&trailing.kind, StmtKind::Block(pragmas) if !pragmas.is_empty()) {
            list.push(trailing);
        }
        self.advance();
        self.close_scope();
        Ok(StmtKind::Block(list))
    }

    /// for-loop: "(" statement expression? ";" expression? ")" statement
    fn for_loop(&mut self) -> Parsed<StmtKind<'a>> {
        self.open_scope();
        self.expect("(")?;
        let init = Some(self.statement()?);
        let (condition, step) = (self.expression_before(";")?, self.expression_before(")")?);
        let body = self.statement()?;
        self.close_scope();
        let inner = Loop { init, condition, step, body, tests_last: false };
        Ok(StmtKind::Loop(Box::new(inner.with_breaks_as_bounds())))
    }

    /// condition: "(" expression ")"
    fn condition(&mut self) -> Parsed<Expr<'a>> {
        self.expect("(")?;
        let condition = self.expression()?;
        self.expect(")").map(|()| condition)
    }

    fn expression_before(&mut self, end: &str) -> Parsed<Option<Expr<'a>>> {
        let expr = if self.peek() == end { None } else { Some(self.expression()?) };
        self.expect(end).map(|()| expr)
    }

    /// assembly: qualifier* "(" ... ")" ";"
    fn assembly(&mut self) -> Parsed<StmtKind<'a>> {
        while self.token().kind == Kind::Name {
            if self.advance() == "goto" {
                return self.lost("it has an `asm goto`");
            }
        }
        let start = self.at;
        self.skip_balanced();
        self.expose_names(start);
        self.attributes(&mut Attributes::default())?;
        self.ended(StmtKind::Assembly)
    }

    /// Assumes the worst of each variable named in the tokens skipped since `start`.
    pub fn expose_names(&mut self, start: usize) {
        for token in start..self.at {
            if let Some(variable) = self.variable_named(self.program.tokens.list[token].text) {
                self.program.variables[variable].exposed = true;
            }
        }
    }
}
