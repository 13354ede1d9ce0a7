//! Fills a unit: follows its roots' references, and gives each thing that it meets a role.

use foldhash::{HashMap, HashSet};

use super::facts::{Sharing, crosses_files};
use super::names::stem;
use super::steering::Steering;
use super::{Cut, Form, Limits, Member, Place, Planner, Role, Unit};
use crate::graph::Node;
use crate::ir::{Kind, Linkage, Visibility};

/// What the role of a member depends on, apart from the member.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Context {
    form: Form,
    /// Its code makes calls that leave it anyway, so large callees are compiled once, elsewhere.
    pub(super) imports_large_callees: bool,
    /// Its roots are variables, so it has no use for the bodies of functions.
    is_data: bool,
}

impl Planner<'_> {
    pub(super) fn context(&self, place: Place) -> Context {
        let is_data = matches!(
            place,
            Place::Sections | Place::Variables | Place::Commons(_) | Place::Assembly(_)
        );
        let form = match place {
            Place::Together => Form::Together,
            _ if self.settings.has_open_units => Form::Open,
            _ => Form::Closed,
        };
        let imports_large_callees =
            !is_data && form == Form::Open && place != Place::Kernels { calls_out: false };
        Context { form, imports_large_callees, is_data }
    }

    /// A closed unit or a trial, for these kernels.
    pub(crate) fn unit(&self, form: Form, kernels: Vec<Node>) -> Unit {
        self.unit_in(Context { form, imports_large_callees: false, is_data: false }, kernels, false)
    }

    pub(super) fn unit_in(&self, context: Context, roots: Vec<Node>, constructs: bool) -> Unit {
        let (program, facts) = (self.program, &self.facts);
        let followers = roots.iter().flat_map(|&root| facts.followers(root));
        let owned = roots.iter().chain(followers).map(|&node| member(node, node, self.owned(node)));
        let mut members: Vec<_> = owned.collect();
        let mut places: HashMap<_, _> =
            members.iter().map(|it| self.identity(it.node)).zip(0..).collect();
        let mut add =
            |members: &mut Vec<Member>, user: Option<Node>, node: Node, declaration: Node| {
                *places.entry(self.identity(node)).or_insert_with(|| {
                    let role = self.role(context, user, node);
                    // A variable's definition tells its alignment, which LTO would know.
                    let symbol = program.symbol(node);
                    let is_own_text = !matches!(role, Role::Imported(_))
                        || symbol.kind == Kind::Variable && program.has_definition(node)
                        || symbol.data.is_dynamic;
                    members.push(member(node, if is_own_text { node } else { declaration }, role));
                    members.len() - 1
                })
            };
        let entries = facts.constructors.iter().filter(|_| constructs);
        let constructors: Vec<_> =
            entries.map(|&it| (it, add(&mut members, None, it.function, it.function))).collect();
        let helpers = facts.helpers.iter().filter(|_| !context.is_data);
        let helpers = helpers.map(|&helper| add(&mut members, None, helper, helper)).collect();
        let mut calls = HashMap::<Node, u32>::default();
        let mut at = 0;
        while let Some(user) = members.get(at) {
            for edge in Vec::from_iter(
                user.has_body().then(|| program.edges(user.node)).into_iter().flatten(),
            ) {
                *calls.entry(edge.target).or_default() += edge.calls;
                let user = Some(members[at].node);
                let target = add(&mut members, user, edge.target, edge.declaration);
                members[at].targets.push(target);
            }
            at += 1;
        }

        let has_records = context.form == Form::Open
            || context.form == Form::Together && program.objects.has_records;
        let kernels = Steering::own_kernels(program, &roots);
        for member in
            members.iter_mut().filter(|it| it.has_body() && program.symbol(it.node).is_code())
        {
            let (node, may_stay) = (member.node, self.weights.may_stay(program, member.node));
            member.limits = match has_records {
                _ if matches!(member.role, Role::Shown(_)) => Limits::default(),
                true => self.steering.open_limits(program, self.target, node),
                false => self.steering.closed_limits(
                    program,
                    self.target,
                    node,
                    kernels.filter(|_| may_stay),
                ),
            };
            // In the whole program, passes such as OpenMP's may add reads.
            member.limits.hidden_arguments.take_if(|_| context.form != Form::Open);
            let is_called_elsewhere =
                facts.calls[node] > calls.get(&node).copied().unwrap_or(0) || facts.is_kept[node];
            member.has_other_callers = self.settings.inlines
                && member.role == Role::Private
                && is_called_elsewhere
                && may_stay
                // LTO may inline the other calls of a smaller one, and then this one as the last.
                && self.weights.is_large(node)
                && !program.symbol(node).code.is_never_inlined;
        }
        self.name(&mut members);
        let weight = self.weight(&roots, context.imports_large_callees);
        Unit { form: context.form, has_records, roots, members, constructors, helpers, weight }
    }

    /// The definitions that a root, or else the constructors, would import, and that need an owner.
    /// What is `visited` has been looked at on behalf of another root.
    pub(super) fn imports(
        &self,
        context: Context,
        root: Option<Node>,
        visited: &mut HashSet<Node>,
    ) -> Vec<Node> {
        let (program, facts) = (self.program, &self.facts);
        let edges = |user| program.edges(user).map(move |edge| (Some(user), edge.target));
        let mut pending: Vec<_> = match root {
            Some(root) => {
                facts.followers(root).iter().copied().chain([root]).flat_map(edges).collect()
            }
            None => facts.constructors.iter().map(|entry| (None, entry.function)).collect(),
        };
        pending.extend(
            facts.helpers.iter().filter(|_| !context.is_data).map(|&helper| (None, helper)),
        );
        let mut imports = Vec::new();
        while let Some((user, node)) = pending.pop() {
            let role = self.role(context, user, node);
            if matches!(role, Role::Imported(_) | Role::Shown(_))
                && !program.status(node).is_outside
            {
                imports.push(node);
            }
            if !matches!(role, Role::Imported(_)) && visited.insert(node) {
                pending.extend(edges(node));
            }
        }
        imports
    }

    /// Each file declares an intrinsic anew, and a unit must do so once.
    fn identity(&self, node: Node) -> Result<Node, &str> {
        let symbol = self.program.symbol(node);
        if symbol.is_intrinsic() { Err(&symbol.name) } else { Ok(node) }
    }

    fn visibility(&self, node: Node) -> Visibility {
        let status = self.program.status(node);
        let is_kernel = self.program.symbol(node).kind == Kind::Kernel;
        if status.is_exported || status.is_outside || is_kernel && status.has_name {
            status.visibility
        } else {
            Visibility::Hidden
        }
    }

    fn owned(&self, node: Node) -> Role {
        let (symbol, status) = (self.program.symbol(node), self.program.status(node));
        let visibility = self.visibility(if symbol.linkage == Linkage::Common {
            self.program.winner(node)
        } else {
            node
        });
        let binding = match symbol.linkage {
            Linkage::Common => "common ",
            // It has won, and must do so again against an object's weak definition.
            _ if status.is_named_outside || visibility == Visibility::Hidden => "",
            Linkage::Weak | Linkage::LinkOnce if symbol.one_definition_rule => "weak_odr ",
            Linkage::Weak | Linkage::LinkOnce => "weak ",
            _ => "",
        };
        Role::Owned { visibility, binding, used: status.used }
    }

    /// The role of something that is no root of the unit.
    fn role(&self, context: Context, user: Option<Node>, node: Node) -> Role {
        let (program, facts) = (self.program, &self.facts);
        let (symbol, is_open) = (program.symbol(node), context.form == Form::Open);
        let (imported, shown) =
            (Role::Imported(self.visibility(node)), Role::Shown(self.visibility(node)));
        let has_records = is_open || context.form == Form::Together && program.objects.has_records;
        match symbol.kind {
            _ if !program.has_definition(node) => imported,
            Kind::Function if context.is_data => imported,
            Kind::Function if symbol.linkage == Linkage::Borrowed => shown,
            // The compiler packs a module's own LDS into one variable, which every user pays for.
            Kind::Lds
                if has_records
                    && (symbol.data.is_barrier
                        || facts.users[node] != (1, true)
                        || facts.is_kept[node]) =>
            {
                Role::SharedLds
            }
            Kind::Lds => Role::Private,
            Kind::Alias if facts.owner(node) == node => Role::Private,
            Kind::Kernel => imported,
            _ if context.form == Form::Together && !program.status(node).is_outside => {
                match self.is_together(node) && !facts.is_kept[node] && facts.owner(node) == node {
                    true => Role::Private,
                    false => self.role(Context { form: Form::Closed, ..context }, user, node),
                }
            }
            Kind::Function => {
                let is_cut_off = self.settings.cut == Cut::Files
                    && user.is_some_and(|user| crosses_files(program, user, node));
                let is_compiled_once = context.imports_large_callees
                    && self.weights.is_large(node)
                    && self.weights.is_shared_call(program, facts, node);
                match facts.is_address_taken(node) {
                    _ if is_cut_off || is_compiled_once => imported,
                    true if is_open && symbol.code.is_never_inlined => imported,
                    true if is_open => shown,
                    _ => Role::Private,
                }
            }
            // An open kernel's code may be in several units.
            Kind::Variable if self.has_one_kernel[node] && !is_open => Role::Private,
            Kind::Variable => match facts.sharing[node] {
                Sharing::Copy => Role::Private,
                Sharing::Show if context.is_data => imported,
                Sharing::Show if context.form == Form::Trial && facts.leads_to_code[node] => {
                    Role::Private
                }
                Sharing::Show => shown,
                Sharing::Import => imported,
            },
            _ => imported,
        }
    }

    /// A private copy keeps its name as far as it can, for people and for OpenMP's optimiser.
    fn name(&self, members: &mut [Member]) {
        let program = self.program;
        let is_free = |it: &Member| it.role == Role::Private && !program.status(it.node).has_name;
        let mut taken = HashSet::default();
        for member in members.iter_mut().filter(|member| !is_free(member)) {
            member.name = self.names.linked(program, member.node).into_owned();
            taken.insert(member.name.clone());
        }
        let mut counts = HashMap::<_, usize>::default();
        for member in members.iter_mut().filter(|member| is_free(member)) {
            let stem = stem(program.symbol(member.node));
            member.name = stem.into();
            while !taken.insert(member.name.clone()) {
                let count = counts.entry(stem).or_default();
                *count += 1;
                member.name = format!("{stem}.{count}");
            }
        }
    }
}

fn member(node: Node, source: Node, role: Role) -> Member {
    let (name, limits, targets) = Default::default();
    Member { node, source, name, role, limits, has_other_callers: false, targets }
}
