//! One preprocessed source with its decisions made, and the text that acts on them.

use std::path::Path;

use anyhow::Result;
use nestwise_compiler::c::{self, Build, Threads, ahead_of_time, probes};
use nestwise_frontend::{Additions, Hookup, Site, Unit};
use nestwise_ir::{Affine, Nest, Node};
use nestwise_optimizer::{Decision, Kept, Optimized, Verdict};

use crate::manifest::{self, Manifest};
use crate::{Dialect, Planner};

/// A probe would cost too much beside a loop of fewer statement instances, alone and inside another loop.
const LEAST_PROBED_WORK: [f64; 2] = [16.0, 128.0];

pub struct Source<'a> {
    unit: Unit,
    dialect: &'a Dialect,
    /// For each site that is modelled.
    decisions: Vec<Option<Decision>>,
}

/// What the optimized sites add to a file.
struct Code {
    prelude: String,
    /// For each site.
    additions: Vec<Additions>,
    refusals: Vec<String>,
}

impl<'a> Source<'a> {
    pub fn decide(text: &[u8], dialect: &'a Dialect, planner: &Planner) -> Result<Source<'a>> {
        let (unit, decisions) = planner.decide_file(text, dialect, |_| true)?;
        for Site { file, line, .. } in planner.edited_since_tuning(unit.sites()) {
            tracing::warn!(
                "{file}:{line}: this nest has changed since NESTWISE_KB was tuned, so it is not tuned"
            );
        }
        for (site, decision) in unit.sites().iter().zip(&decisions) {
            let place = format!("{}:{}", site.file, site.line);
            for verdict in decision.iter().flat_map(Decision::verdicts) {
                match verdict {
                    Verdict::Kept(why) => tracing::info!("{place}: kept: {why}"),
                    Verdict::Optimized(Optimized { versions, .. }) => {
                        versions.iter().for_each(|how| tracing::info!("{place}: optimized: {}", how.recipe))
                    }
                }
            }
        }
        Ok(Source { unit, dialect, decisions })
    }

    pub fn has_loops(&self) -> bool {
        !self.decisions.is_empty()
    }

    pub fn exposes_aggregate(&self) -> bool {
        self.unit.sites().iter().any(|site| site.exposes_aggregate)
    }

    /// Nothing when the source stays as it is.
    pub fn optimized(&self) -> Option<Vec<u8>> {
        let Code { prelude, additions, .. } = self.code(false);
        (!prelude.is_empty()).then(|| self.unit.rewrite_with(prelude.as_bytes(), &additions))
    }

    /// The same, with probes and a manifest.
    pub fn instrumented(&self, output: &Path) -> Result<Vec<u8>> {
        let (sites, Code { prelude, mut additions, refusals }) = (self.unit.sites(), self.code(true));
        let has_probe = |at: usize| {
            self.unit.takes_declarations(at) && (additions[at].hookup.is_some() || !is_tiny(&sites[at]))
        };
        let described = sites.iter().zip(&self.decisions).enumerate();
        let manifest = Manifest {
            loops: described
                .map(|(at, (site, how))| manifest::Loop::new(site, how.as_ref(), has_probe(at)))
                .collect(),
            refusals,
            dialect: self.dialect.clone(),
            folder: std::env::current_dir()?.into(),
            output: output.into(),
            sources: Manifest::digests_of(sites),
        };
        let bytes = manifest.to_bytes();
        let first_id = Manifest::first_id(&bytes);
        let loops = (first_id..).zip(sites);
        let loops =
            loops.map(|(id, site)| probes::Loop { id, nest: site.whole_nest(), is_threaded: site.threaded });
        let prelude =
            prelude + &probes::definitions(&loops.collect::<Vec<_>>(), &first_id.to_string(), &bytes);

        for (at, probed) in manifest.loops.iter().enumerate().filter(|(_, it)| it.has_probe) {
            let is_modelled = probed.site.whole_nest().is_some();
            let Additions { probe, hookup, .. } = &mut additions[at];
            *probe = Some(probes::probe(at, is_modelled));
            *hookup = is_modelled.then(|| observed(at, hookup.as_ref()));
        }
        Ok(self.unit.rewrite_with(prelude.as_bytes(), &additions))
    }

    /// Not in a file that a tuning found cold, which stays as it is.
    fn notes_team(&self, site: usize) -> bool {
        let verdicts = || self.decisions.iter().flatten().map(Decision::main_verdict);
        let is_cold =
            || verdicts().count() > 0 && verdicts().all(|it| matches!(it, Verdict::Kept(Kept::Cold)));
        self.unit.sites()[site].starts_usual_team && self.unit.takes_declarations(site) && !is_cold()
    }

    fn code(&self, is_instrumented: bool) -> Code {
        let mut chosen: Vec<(usize, &Optimized)> = Vec::new();
        let mut printed = Vec::new();
        for (at, (site, decision)) in self.unit.sites().iter().zip(&self.decisions).enumerate() {
            let (Ok(nest), Some(decision)) = (&site.nest, decision) else { continue };
            let threads = match site.threaded {
                _ if !self.dialect.options.openmp => Threads::None,
                true => Threads::Team,
                false => Threads::Pool,
            };
            for optimized in decision.verdicts().filter_map(Verdict::optimized) {
                // Every guard reads memory by the strides as written, since it has yet to test them.
                let versions = optimized.versions.iter();
                let versions = versions.map(|how| c::Optimized {
                    nest,
                    guard: &how.guard,
                    kernels: &how.kernels,
                    threads,
                });
                printed.push(c::Site {
                    place: (&site.function, site.line),
                    versions: versions.collect(),
                    choices: optimized.dispatch.as_ref().map(|dispatch| &dispatch.choices),
                });
                chosen.push((at, optimized));
            }
        }
        let Dialect { architecture, isa, .. } = *self.dialect;
        let at_link_time =
            self.dialect.flags.iter().rfind(|flag| flag.starts_with("-flto") || *flag == "-fno-lto");
        let takes_assembly = at_link_time.is_none_or(|flag| flag == "-fno-lto");
        let noted: Vec<bool> = (0..self.decisions.len()).map(|site| self.notes_team(site)).collect();
        let notes_teams = noted.contains(&true);
        let code = ahead_of_time(
            &printed,
            Build { architecture, isa, takes_assembly, is_instrumented, notes_teams },
        );
        let hookup_of = |site: usize| {
            let own = chosen.iter().zip(&code.enter).filter(|((at, _), _)| *at == site);
            hookup(&own.map(|((_, optimized), enter)| (*optimized, &enter[..])).collect::<Vec<_>>())
        };
        let additions = noted.iter().enumerate().map(|(site, is_noted)| Additions {
            hookup: hookup_of(site),
            probe: None,
            around_original: is_noted.then(|| c::NOTE_TEAM.into()),
        });
        Code { additions: additions.collect(), prelude: code.prelude, refusals: code.refusals }
    }
}

/// For a site's ways in, which are tried in turn.
fn hookup(entries: &[(&Optimized, &str)]) -> Option<Hookup> {
    let dispatches = || entries.iter().map(|(optimized, _)| optimized.dispatch.as_ref());
    let least_work = dispatches().map(|dispatch| dispatch.map_or(0, |it| it.least_work)).min()?;
    let enter: Vec<&str> = entries.iter().map(|(_, enter)| *enter).collect();
    Some(Hookup {
        least_work: format!("{}L", least_work.min(i32::MAX as u64)),
        enter: format!("({})", enter.join(" || ")),
        leave: dispatches().flatten().any(|it| it.choices.times_original()).then(|| c::LEAVE.into()),
    })
}

fn observed(site: usize, own: Option<&Hookup>) -> Hookup {
    let never = Hookup { least_work: i32::MAX.to_string(), enter: "0".into(), leave: None };
    let Hookup { least_work, enter, leave } = own.unwrap_or(&never);
    Hookup {
        least_work: probes::least_work(least_work),
        enter: probes::enter(site, least_work, enter),
        leave: Some(probes::leave(leave.as_deref())),
    }
}

fn is_tiny(site: &Site) -> bool {
    let least = LEAST_PROBED_WORK[usize::from(site.parent.is_some())];
    site.nest.as_ref().is_ok_and(|nest| has_fixed_size(nest) && nest.work(&[]) < least)
}

fn has_fixed_size(nest: &Nest) -> bool {
    let is_fixed = |bound: &Affine| !bound.any(|atom| !matches!(atom, nestwise_ir::Atom::Counter(_)));
    let mut is_all_fixed = true;
    nest.visit(&mut |node, _| {
        if let Node::Loop(inner) = node {
            is_all_fixed &= is_fixed(&inner.first) && is_fixed(&inner.last);
        }
    });
    is_all_fixed
}
