//! Sets of the numbers below a bound, which can be joined: union-find.

use itertools::Itertools;

pub struct DisjointSets {
    parents: Vec<usize>,
    sizes: Vec<usize>,
}

impl DisjointSets {
    pub fn new(count: usize) -> Self {
        Self { parents: (0..count).collect(), sizes: vec![1; count] }
    }

    /// The member that stands for this one's set.
    pub fn root(&self, mut member: usize) -> usize {
        while self.parents[member] != member {
            member = self.parents[member];
        }
        member
    }

    /// Returns the root of the joined set. It is that of the larger, which keeps the way to a root short.
    pub fn join(&mut self, one: usize, other: usize) -> usize {
        let mut roots = [self.root(one), self.root(other)];
        roots.sort_by_key(|&root| self.sizes[root]);
        let [smaller, larger] = roots;
        if smaller != larger {
            self.parents[smaller] = larger;
            self.sizes[larger] += self.sizes[smaller];
        }
        larger
    }

    pub fn into_sets(self) -> Vec<Vec<usize>> {
        (0..self.parents.len()).into_group_map_by(|&member| self.root(member)).into_values().collect()
    }
}
