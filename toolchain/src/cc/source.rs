//! One preprocessed source with its decisions made, and the text that acts on them.

use std::path::Path;

use anyhow::{Context, Result};
use nestwise_compiler::c::{self, Build, Threads, ahead_of_time, probes};
use nestwise_frontend::{Hookup, Site, Unit};
use nestwise_ir::{Affine, Nest, Node};
use nestwise_optimizer::{Decision, Optimized, Verdict};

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
struct Additions {
    prelude: String,
    hookups: Vec<Option<Hookup>>,
    refusals: Vec<String>,
}

impl<'a> Source<'a> {
    pub fn decide(text: &[u8], dialect: &'a Dialect, planner: &Planner) -> Result<Source<'a>> {
        let unit = Unit::parse(text, &dialect.options);
        for Site { file, line, .. } in planner.edited_since_tuning(unit.sites()) {
            tracing::warn!(
                "{file}:{line}: this nest has changed since NESTWISE_KB was tuned, so it is not tuned"
            );
        }
        let decide = |site: &Site| -> Result<Option<Decision>> {
            let Ok(nest) = &site.nest else { return Ok(None) };
            let place = format!("{}:{}", site.file, site.line);
            let decision = planner.decide(nest, site).context(place.clone())?;
            for verdict in decision.verdicts() {
                match verdict {
                    Verdict::Kept(why) => tracing::info!("{place}: kept: {why}"),
                    Verdict::Optimized(Optimized { versions, .. }) => {
                        versions.iter().for_each(|how| tracing::info!("{place}: optimized: {}", how.recipe))
                    }
                }
            }
            Ok(Some(decision))
        };
        Ok(Source { decisions: unit.sites().iter().map(decide).collect::<Result<_>>()?, unit, dialect })
    }

    pub fn has_loops(&self) -> bool {
        !self.decisions.is_empty()
    }

    /// Nothing when no nest is optimized.
    pub fn optimized(&self) -> Option<Vec<u8>> {
        let Additions { prelude, hookups, .. } = self.additions(false);
        hookups.iter().any(Option::is_some).then(|| self.unit.rewrite(prelude.as_bytes(), &hookups))
    }

    /// The same, with probes and a manifest.
    pub fn instrumented(&self, output: &Path) -> Result<Vec<u8>> {
        let (sites, Additions { prelude, mut hookups, refusals }) = (self.unit.sites(), self.additions(true));
        let has_probe =
            |at: usize| self.unit.takes_probe(at) && (hookups[at].is_some() || !is_tiny(&sites[at]));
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
        let loops = loops.map(|(id, site)| probes::Loop {
            id,
            nest: site.nest.as_ref().ok(),
            is_threaded: site.threaded,
        });
        let prelude =
            prelude + &probes::definitions(&loops.collect::<Vec<_>>(), &first_id.to_string(), &bytes);

        let mut declarations = vec![None; sites.len()];
        for (at, probed) in manifest.loops.iter().enumerate().filter(|(_, it)| it.has_probe) {
            let is_modelled = probed.site.nest.is_ok();
            declarations[at] = Some(probes::probe(at, is_modelled));
            hookups[at] = is_modelled.then(|| observed(at, hookups[at].as_ref()));
        }
        Ok(self.unit.rewrite_with_probes(prelude.as_bytes(), &hookups, &declarations))
    }

    fn additions(&self, is_instrumented: bool) -> Additions {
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
        let code = ahead_of_time(&printed, Build { architecture, isa, takes_assembly, is_instrumented });
        let hookup_of = |site: usize| {
            let own = chosen.iter().zip(&code.enter).filter(|((at, _), _)| *at == site);
            hookup(&own.map(|((_, optimized), enter)| (*optimized, &enter[..])).collect::<Vec<_>>())
        };
        let hookups = (0..self.decisions.len()).map(hookup_of).collect();
        Additions { prelude: code.prelude, hookups, refusals: code.refusals }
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
