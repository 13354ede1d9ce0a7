//! Tells a link's inputs from a finished binary, and makes links of them.
//!
//! Device objects, bitcode and their archives make one link. Host objects hold device code for any
//! number of targets, and make a link for each.

use std::collections::BTreeMap;

use gfxlink_inspect::container::{self, Found, Skipped};

use super::Request;
use crate::scan::Origin;
use crate::threads::{Pinning, Threads};
use crate::{Error, Result, Source, link, words};

pub(super) struct Links<'a> {
    /// For each target, the device code in host objects, with the names of those.
    embedded: BTreeMap<String, Vec<(String, Vec<u8>)>>,
    /// What the linker can take as it is.
    direct: Vec<Source<'a>>,
}

fn is_response_file(source: &Source<'_>) -> bool {
    matches!(source, Source::Path(path) if path.as_os_str().as_encoded_bytes().starts_with(b"@") && !path.is_file())
}

impl<'a> Links<'a> {
    /// `None` if the request names anything that is linked already.
    pub(super) fn find(request: &Request<'a>) -> Result<Option<Self>> {
        let mut links = Self { embedded: BTreeMap::new(), direct: Vec::new() };
        let (mut is_link, threads) =
            (!request.link_args.is_empty(), Threads::start(None, Pinning::None));
        for source in &request.sources {
            // A pipe can be read only once, and a folder is no input of a link.
            if matches!(source, Source::Path(path) if !path.is_file()) {
                is_link |= is_response_file(source);
                links.direct.push(source.clone());
                continue;
            }
            let (contents, mut is_direct) = (source.open()?, false);
            for (place, found) in
                threads.run(|| container::unlinked(&contents, &request.selection.options()))
            {
                let target = place.steps.last().and_then(|id| Some(&id[id.find("gfx")?..]));
                match (found, target) {
                    (Found::Code(None), _) => return Ok(None),
                    (Found::Code(Some(bytes)), Some(target)) => {
                        let objects = links.embedded.entry(target.into()).or_default();
                        let host = Origin::new(source.name(), &place, String::new()).file;
                        objects.extend(request.selection.includes(target).then_some((host, bytes)));
                    }
                    (Found::Code(_) | Found::Skipped(Skipped::ThinMember(_)), _)
                        if place.steps.is_empty() =>
                    {
                        is_direct = true
                    }
                    (Found::Unreadable(cause), _)
                        if place.members.is_empty() && place.steps.is_empty() =>
                    {
                        return Err(Error::at(source.name(), cause));
                    }
                    (Found::Unreadable(_), _) => return Ok(None),
                    _ => {}
                }
            }
            is_link |= is_direct;
            links.direct.extend(is_direct.then(|| source.clone()));
        }
        Ok((is_link || !links.embedded.is_empty()).then_some(links))
    }

    pub(super) fn requests(&self, request: &Request<'_>) -> Result<Vec<link::Request<'_>>> {
        if self.embedded.is_empty() {
            return Ok(vec![self.complete(link::Request::new(), request)?]);
        }
        let mut links = Vec::new();
        for (target, objects) in self.embedded.iter().filter(|(_, objects)| !objects.is_empty()) {
            let mut link = link::Request::new();
            // As clang tells the linker, so that the objects are the real link's, from its cache.
            link.set_target(
                target.parse().map_err(|error| Error::at(objects[0].0.as_ref(), error))?,
            );
            objects.iter().for_each(|(host, bytes)| link.add_input(Source::bytes(host, bytes)));
            links.push(self.complete(link, request)?);
        }
        if links.is_empty() {
            Err(Error::OtherTargets(words::list(self.embedded.keys())))
        } else {
            Ok(links)
        }
    }

    fn complete<'s>(
        &'s self,
        mut link: link::Request<'s>,
        request: &Request<'_>,
    ) -> Result<link::Request<'s>> {
        for source in &self.direct {
            if is_response_file(source) {
                link.add_args([source.name()])?
            } else {
                link.add_input(source.clone())
            }
        }
        link.jobserver.clone_from(&request.jobserver);
        link.add_args(&request.link_args).map(|()| link)
    }
}
