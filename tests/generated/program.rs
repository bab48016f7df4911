//! A generated program as a tree of C text, from which pieces can be cut without making it undefined.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};

#[derive(Clone)]
pub struct Program {
    /// Comment lines for the front end's options.
    pub settings: String,
    /// In order of definition. Only those that are mentioned are printed.
    pub declarations: Vec<Declaration>,
    pub body: Vec<Node>,
}

/// What one name needs in each part of the file; most parts are empty.
#[derive(Clone, Default)]
pub struct Declaration {
    pub name: String,
    pub global: String,
    pub parameter: String,
    pub local: String,
    /// In `kernel`, after the loops.
    pub epilogue: String,
    /// In `trial`, before the call.
    pub setup: String,
}

/// A statement, or with a body a compound one.
#[derive(Clone)]
pub struct Node {
    pub head: Expr,
    pub body: Option<Vec<Node>>,
    pub otherwise: Vec<Node>,
    /// Ends the body, where no cut can reach: a loop's step, and its closing brace.
    pub end: String,
}

/// C text in which `$0`, `$1` and `$2` stand for operands that may have any value of their kind.
#[derive(Clone)]
pub struct Expr {
    pub text: String,
    pub operands: Vec<Expr>,
    pub is_float: bool,
}

impl Expr {
    pub fn new(is_float: bool, text: impl Into<String>, operands: impl Into<Vec<Expr>>) -> Expr {
        Expr { text: text.into(), operands: operands.into(), is_float }
    }

    fn simpler(&self) -> Vec<Expr> {
        let mut simpler = Vec::new();
        for (position, operand) in self.operands.iter().enumerate() {
            let constant = Expr::new(operand.is_float, if operand.is_float { "2.0f" } else { "2" }, []);
            let constant = (operand.text != constant.text).then_some(constant);
            let parts = operand.operands.iter().filter(|part| part.is_float == operand.is_float).cloned();
            for replacement in constant.into_iter().chain(parts).chain(operand.simpler()) {
                simpler.push(self.clone());
                simpler.last_mut().unwrap().operands[position] = replacement;
            }
        }
        simpler
    }
}

impl Node {
    pub fn line(text: impl Into<String>, operands: impl Into<Vec<Expr>>) -> Node {
        Node { head: Expr::new(false, text, operands), body: None, otherwise: Vec::new(), end: "}".into() }
    }

    pub fn around(self, body: Vec<Node>) -> Node {
        Node { body: Some(body), ..self }
    }

    fn print(&self, depth: usize, text: &mut String) {
        let indent = "    ".repeat(depth);
        let Some(body) = &self.body else { return *text += &format!("{indent}{}\n", self.head) };
        *text += &format!("{indent}{} {{\n", self.head);
        body.iter().for_each(|node| node.print(depth + 1, text));
        if !self.otherwise.is_empty() {
            *text += &format!("{indent}}} else {{\n");
            self.otherwise.iter().for_each(|node| node.print(depth + 1, text));
        }
        *text += &format!("{indent}{}\n", self.end);
    }
}

impl Program {
    /// The programs with one statement less, then those with a simpler expression. Some do not compile.
    pub fn simpler(&self) -> Vec<Program> {
        let bodies = [true, false].into_iter().flat_map(|statements| cuts(&self.body, statements));
        bodies.map(|body| Program { body, ..self.clone() }).collect()
    }
}

fn cuts(nodes: &[Node], statements: bool) -> Vec<Vec<Node>> {
    let mut lists = Vec::new();
    for (position, node) in nodes.iter().enumerate().rev() {
        let mut replace =
            |new: &[Node]| lists.push([&nodes[..position], new, &nodes[position + 1..]].concat());
        if statements {
            replace(&[]);
            node.body.iter().filter(|_| !node.head.operands.is_empty()).for_each(|body| replace(body));
        } else {
            node.head.simpler().into_iter().for_each(|head| replace(&[Node { head, ..node.clone() }]));
        }
        for body in node.body.iter().flat_map(|body| cuts(body, statements)) {
            replace(&[node.clone().around(body)]);
        }
        for otherwise in cuts(&node.otherwise, statements) {
            replace(&[Node { otherwise, ..node.clone() }]);
        }
    }
    lists
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let operands = self.operands.iter().enumerate();
        let fill = |text: String, (index, operand): (_, &Expr)| {
            text.replace(&format!("${index}"), &operand.to_string())
        };
        f.write_str(&operands.fold(self.text.clone(), fill))
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        fn words(text: &str) -> impl Iterator<Item = &str> {
            text.split(|c: char| !c.is_alphanumeric() && c != '_')
        }
        let mut body = String::new();
        self.body.iter().for_each(|node| node.print(1, &mut body));
        let (mut mentioned, mut used): (HashSet<&str>, Vec<&Declaration>) =
            (words(&body).collect(), Vec::new());
        for declaration in self.declarations.iter().rev() {
            if mentioned.contains(&*declaration.name) {
                let Declaration { global, parameter, local, setup, .. } = declaration;
                mentioned.extend([global, parameter, local, setup].into_iter().flat_map(|part| words(part)));
                used.insert(0, declaration);
            }
        }
        let lines = |indent: &str, part: fn(&Declaration) -> &String| -> String {
            let lines = used.iter().flat_map(|declaration| part(declaration).lines());
            lines.map(|line| format!("{indent}{line}\n")).collect()
        };
        let passed = used.iter().filter(|declaration| !declaration.parameter.is_empty());
        let (parameters, arguments): (Vec<&str>, Vec<&str>) =
            passed.map(|d| (&*d.parameter, &*d.name)).unzip();
        writeln!(f, "{}#include \"support.h\"\n{}", self.settings, lines("", |d| &d.global))?;
        writeln!(f, "void kernel({}) {{", parameters.join(", "))?;
        writeln!(f, "{}{body}{}}}\n", lines("    ", |d| &d.local), lines("    ", |d| &d.epilogue))?;
        writeln!(
            f,
            "void trial(void) {{\n{}    kernel({});\n}}",
            lines("    ", |d| &d.setup),
            arguments.join(", ")
        )
    }
}
