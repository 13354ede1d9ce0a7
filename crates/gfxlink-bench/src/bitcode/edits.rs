//! Chooses definitions to edit, and edits them, in IR as `llvm-dis` prints it.

use std::collections::{BTreeSet, HashMap, HashSet};

fn globals(line: &str) -> impl Iterator<Item = &str> {
    let end = |c: char| !c.is_alphanumeric() && !"_.$".contains(c);
    line.split('@').skip(1).filter_map(move |rest| rest.split(end).next())
}

/// What refers to what, in all of a program's files. Locals of one name count as one.
#[derive(Default)]
pub(super) struct References {
    kernels: BTreeSet<String>,
    functions: BTreeSet<String>,
    uses: HashMap<String, HashSet<String>>,
    files: HashMap<String, Vec<usize>>,
}

impl References {
    pub(super) fn add(&mut self, file: usize, text: &str) {
        let mut user = "";
        for line in
            text.lines().filter(|line| line.starts_with([' ', '@']) || line.starts_with("define "))
        {
            let mut names = globals(line);
            if !line.starts_with(' ') {
                user = names.next().unwrap_or_default();
            }
            if line.starts_with("define ") {
                let is_kernel = line.contains(" amdgpu_kernel ");
                if is_kernel { &mut self.kernels } else { &mut self.functions }.insert(user.into());
                self.files.entry(user.into()).or_default().push(file);
            }
            names
                .for_each(|name| _ = self.uses.entry(user.into()).or_default().insert(name.into()));
        }
    }

    /// Three kernels, spread over the names.
    pub(super) fn some_kernels(&self) -> Vec<&str> {
        let nth = |sixths: usize| self.kernels.iter().nth(self.kernels.len() * sixths / 6);
        [1, 3, 5].into_iter().filter_map(nth).map(String::as_str).collect()
    }

    /// The function that most kernels reach, and how many do.
    pub(super) fn most_reached(&self) -> Option<(&str, usize)> {
        let mut counts = HashMap::<&str, usize>::new();
        for kernel in &self.kernels {
            let (mut pending, mut seen) = (vec![kernel], HashSet::new());
            while let Some(user) = pending.pop() {
                pending.extend(
                    self.uses.get(user).into_iter().flatten().filter(|&it| seen.insert(it)),
                );
            }
            seen.into_iter().for_each(|name| *counts.entry(name).or_default() += 1);
        }
        self.functions
            .iter()
            .filter_map(|it| Some((it.as_str(), *counts.get(it.as_str())?)))
            .max_by_key(|it| it.1)
    }

    pub(super) fn files_defining(&self, name: &str) -> &[usize] {
        self.files.get(name).map_or(&[], Vec::as_slice)
    }
}

/// The text with one more instruction before each return of a function. Each `number` gives another.
pub(super) fn edited(text: &str, function: &str, number: u32) -> String {
    let (mut out, mut is_inside) = (String::new(), false);
    for line in text.lines() {
        if line.starts_with("define ") {
            is_inside = globals(line).next() == Some(function);
        }
        if is_inside && line.starts_with("  ret ") {
            out += &format!("  call void @llvm.amdgcn.s.sleep(i32 {number})\n");
        }
        out.extend([line, "\n"]);
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_edit_goes_into_the_function_that_most_kernels_reach_through_tables_too() {
        let text = "@table = global ptr @common\n\
            define amdgpu_kernel void @a() {\n  load ptr, ptr @table\n  ret void\n}\n\
            define amdgpu_kernel void @b() {\n  call void @rare()\n  ret void\n}\n\
            define void @rare() {\n  call void @common()\n  ret void\n}\n\
            define void @common() {\n  ret void\n}\n";
        let mut references = References::default();
        references.add(0, text);
        assert_eq!(references.most_reached(), Some(("common", 2)));
        let new = edited(text, "common", 7);
        assert!(
            new.matches("sleep").count() == 1 && new.ends_with("sleep(i32 7)\n  ret void\n}\n")
        );
    }
}
