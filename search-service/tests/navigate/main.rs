//! The funnel and `NavigationService`, with requests and replies in their JSON form.

mod funnel;
mod knowledge;
mod sessions;
mod summaries;
mod support;
