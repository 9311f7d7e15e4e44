//! Collects routes together with their rights, so that no route can exist without one.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::Method;
use hashbrown::HashMap;
use utoipa::openapi::{HeaderBuilder, PathItem, RefOr};
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use crate::http::App;
use crate::http::access::Right;
use crate::http::scope::PREFIX;

#[derive(Default)]
pub struct RouteTable {
    pub router: OpenApiRouter<Arc<App>>,
    pub rights: Rights,
}

impl RouteTable {
    /// A route of every library: at the root for `default`, and below each collection.
    pub fn add(mut self, right: Right, route: UtoipaMethodRouter<Arc<App>>) -> Self {
        let (_, paths, handlers) = &route;
        for (path, item) in &paths.paths {
            let path = format!("{PREFIX}{path}");
            methods(item).for_each(|method| self.rights.declare(method, &path, right));
            self.router = self.router.route(&path, handlers.clone());
        }
        self.add_for_server(right, route)
    }

    pub fn add_for_server(mut self, right: Right, route: UtoipaMethodRouter<Arc<App>>) -> Self {
        let (_, paths, _) = &route;
        for (path, item) in &paths.paths {
            methods(item).for_each(|method| self.rights.declare(method, path, right));
        }
        self.router = self.router.routes(route);
        self
    }

    /// A write whose answer names the change that takes it back.
    pub fn add_undoable(self, mut route: UtoipaMethodRouter<Arc<App>>) -> Self {
        let description = "For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.";
        let header = HeaderBuilder::new().description(Some(description)).build();
        let (_, paths, _) = &mut route;
        let items = paths.paths.values_mut();
        let operations = items.flat_map(|item| [&mut item.post, &mut item.put, &mut item.patch, &mut item.delete]);
        for response in operations.flatten().flat_map(|operation| operation.responses.responses.values_mut()) {
            if let RefOr::T(response) = response {
                response.headers.insert("Lookalike-Change".into(), header.clone().into());
            }
        }
        self.add(Right::Write, route)
    }

    /// A `GET` that is open to all and is no part of the contract.
    pub fn add_page<T: 'static>(mut self, path: &str, handler: impl Handler<T, Arc<App>>) -> Self {
        self.rights.declare(Method::GET, path, Right::Public);
        self.router = self.router.route(path, axum::routing::get(handler));
        self
    }
}

fn methods(item: &PathItem) -> impl Iterator<Item = Method> {
    let operations = [
        (Method::GET, &item.get),
        (Method::POST, &item.post),
        (Method::PUT, &item.put),
        (Method::PATCH, &item.patch),
        (Method::DELETE, &item.delete),
    ];
    operations.into_iter().filter(|(_, operation)| operation.is_some()).map(|(method, _)| method)
}

#[derive(Default)]
pub struct Rights(HashMap<String, Vec<(Method, Right)>>);

impl Rights {
    fn declare(&mut self, method: Method, route: &str, right: Right) {
        self.0.entry_ref(route).or_default().push((method, right));
    }

    pub fn has(&self, route: &str) -> bool {
        self.0.contains_key(route)
    }

    /// `route` is `None` for a path that leads nowhere.
    pub fn needed(&self, method: &Method, route: Option<&str>) -> Right {
        let Some(route) = route else { return Right::Read };
        let method = if method == Method::HEAD { &Method::GET } else { method };
        let declared = self.0.get(route).into_iter().flatten().find(|(declared, _)| declared == method);
        declared.map_or(Right::Write, |(_, right)| *right)
    }
}
