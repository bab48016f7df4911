//! The C around a search: it skips the iterations that the nest has counted, and runs the rest as written.

use super::emit::SKIPPED;
use super::model::Resumption;
use super::syntax::ast::Program;

/// In iterations: what an entry costs, and how much of what long searches saved may go to short ones.
const ENTRY_COST: i64 = 128;
const MOST_CREDIT: i64 = 4096;

pub struct Resume {
    /// Counts as the nest does. It stands for the original wherever that is run, timed or compared.
    counting_loop: String,
    /// Goes between the loop's initialization and its first test.
    pub advance: String,
}

impl Resume {
    pub fn new(
        program: &Program,
        Resumption { steps, assigned, without_exits: [head, tail] }: &Resumption,
    ) -> Resume {
        let name = |variable| program.variables[variable].name;
        let shadow = |&(variable, is_read): &(_, bool)| match name(variable) {
            name if is_read => {
                format!("__typeof__({name}) nestwise_outer_{name} = {name}, {name} = nestwise_outer_{name}; ")
            }
            name => format!("__typeof__({name}) {name}; "),
        };
        let shadows: String = assigned.iter().map(shadow).collect();
        let moves =
            steps.iter().map(|&(variable, step)| format!("{} += {SKIPPED} * {step}L; ", name(variable)));
        Resume {
            counting_loop: format!("{{ {shadows}{head}{SKIPPED}++{tail} }}"),
            advance: format!("if ({SKIPPED}) {{ {} }}", moves.collect::<String>()),
        }
    }

    /// Opens a block. `attempt` ends in an `else`, and `leave` follows the original.
    ///
    /// A bound says nothing of where a search ends. So short ones run into debt, which entries then work off by
    /// staying with the original. Threads have stacks apart, and so mostly accounts of their own.
    /// Where no entry is too small, none is too short.
    pub fn opening(&self, test: &str, least_work: &str, state: &str, attempt: &str, leave: &str) -> String {
        let counting_loop = &self.counting_loop;
        format!(
            "{{ long {SKIPPED} = 0; {test} {{ {state} static long nestwise_accounts[7][8]; \
             long *const nestwise_account = nestwise_accounts[((unsigned long)nestwise_state >> 20) % 7]; \
             long nestwise_credit = __atomic_load_n(nestwise_account, 0); \
             if (nestwise_credit++ >= 0) {{ {attempt} {{ {counting_loop} {leave} }} \
             nestwise_credit += {SKIPPED} - (({least_work}) ? {ENTRY_COST} : 0); }} \
             __atomic_store_n(nestwise_account, nestwise_credit < {MOST_CREDIT} ? nestwise_credit : {MOST_CREDIT}, 0); }}"
        )
    }
}
