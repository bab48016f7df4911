//! Dominance between pairs of costs, and thinning a frontier.

/// Whether `a` is no worse on either cost and better on one.
pub fn dominates(a: [f64; 2], b: [f64; 2]) -> bool {
    a[0] <= b[0] && a[1] <= b[1] && a != b
}

/// Thins a Pareto frontier to `most` points, in order of their first cost (Hoste, Georges and Eeckhout,
/// section 3.3). Of the two neighbours closest on one axis, the one that is worse on the other is
/// dropped; the axes take turns, starting with the first.
pub fn thin<T>(mut frontier: Vec<T>, most: usize, costs: impl Fn(&T) -> [f64; 2]) -> Vec<T> {
    frontier.sort_by(|a, b| costs(a)[0].total_cmp(&costs(b)[0]));
    let mut axis = 0;
    while frontier.len() > most {
        let cost = |at: usize, axis: usize| costs(&frontier[at])[axis];
        let gap = |&at: &usize| (cost(at, axis) - cost(at - 1, axis)).abs();
        let dropped = match (1..frontier.len()).min_by(|a, b| gap(a).total_cmp(&gap(b))) {
            Some(at) if cost(at, 1 - axis) >= cost(at - 1, 1 - axis) => at,
            Some(at) => at - 1,
            None => 0,
        };
        frontier.remove(dropped);
        axis = 1 - axis;
    }
    frontier
}
