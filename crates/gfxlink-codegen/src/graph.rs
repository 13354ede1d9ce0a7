//! Directed graphs over the symbols of a program.

pub(crate) type Node = usize;

#[derive(Clone)]
pub(crate) struct Graph(Vec<Vec<Node>>);

impl Graph {
    pub(crate) fn new(nodes: usize) -> Self {
        Self(vec![Vec::new(); nodes])
    }

    pub(crate) fn add(&mut self, from: Node, to: Node) {
        self.0[from].push(to);
    }

    pub(crate) fn targets(&self, from: Node) -> &[Node] {
        &self.0[from]
    }

    pub(crate) fn reversed(&self) -> Self {
        let mut reversed = Self::new(self.0.len());
        for (from, targets) in self.0.iter().enumerate() {
            targets.iter().for_each(|&to| reversed.add(to, from));
        }
        reversed
    }

    /// For each node, the highest value among the seeds that reach it.
    ///
    /// Seeds spread from the highest down, so each node is visited once however many there are.
    pub(crate) fn spread<T: Ord + Copy>(
        &self,
        seeds: impl IntoIterator<Item = (T, Node)>,
    ) -> Vec<Option<T>> {
        let mut seeds: Vec<_> = seeds.into_iter().collect();
        seeds.sort_unstable();
        let mut values = vec![None; self.0.len()];
        while let Some((value, node)) = seeds.pop() {
            if values[node].is_none() {
                values[node] = Some(value);
                seeds.extend(self.0[node].iter().map(|&target| (value, target)));
            }
        }
        values
    }

    /// For each node, whether one of the seeds reaches it.
    pub(crate) fn reach(&self, seeds: impl IntoIterator<Item = Node>) -> Vec<bool> {
        self.spread(seeds.into_iter().map(|seed| ((), seed))).iter().map(Option::is_some).collect()
    }

    /// What the starts reach, each node after those that it leads to, except around a cycle.
    pub(crate) fn postorder(&self, starts: impl IntoIterator<Item = Node>) -> Vec<Node> {
        let (mut order, mut seen) = (Vec::new(), vec![false; self.0.len()]);
        let mut stack: Vec<_> = starts.into_iter().map(|node| (node, false)).collect();
        while let Some((node, is_done)) = stack.pop() {
            if is_done {
                order.push(node);
            } else if !std::mem::replace(&mut seen[node], true) {
                stack.push((node, true));
                stack.extend(self.0[node].iter().map(|&target| (target, false)));
            }
        }
        order
    }
}

#[cfg(test)]
mod tests {
    use super::Graph;

    #[test]
    fn the_highest_seed_wins_through_cycles() {
        let mut graph = Graph::new(5);
        for (from, to) in [(0, 2), (1, 2), (2, 3), (3, 2)] {
            graph.add(from, to);
        }
        assert_eq!(graph.spread([(9, 1), (4, 0)]), [Some(4), Some(9), Some(9), Some(9), None]);
    }
}
