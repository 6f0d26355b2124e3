//! A mock of GitHub's REST API over a real bare repository. GitHub itself cannot run here.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::server::{Request, Response};
use super::{ACCOUNTS, BOT, GUEST};
use crate::support::Dir;

const WEB: &str = "https://github.example/keeper/app";
const NOW: &str = "2026-10-01T08:00:00Z";
/// Far below what is asked for, so that every longer list is paged.
const PAGE: usize = 3;

pub struct GitHub {
    bare: Dir,
    /// The rules of `main`.
    pub rules: Vec<Value>,
    pub settings: Value,
    /// Pull requests are issues too. Each one's number is its place, from 1.
    issues: Vec<Value>,
    pulls: HashMap<usize, Value>,
    /// By the path that lists them.
    lists: HashMap<String, Vec<Value>>,
    /// The results of asynchronous merges, whose place is their UUID.
    merges: Vec<Value>,
    pub queue: Vec<(usize, Value)>,
    ids: u64,
}

pub fn token(login: &str) -> String {
    format!("mock-secret-of-{login}")
}

fn user(login: &str) -> Value {
    match login {
        BOT => json!({"login": format!("{BOT}[bot]"), "id": 9, "type": "Bot"}),
        _ => json!({"login": login, "id": 1, "type": "User"}),
    }
}

fn merge_result(status: &str, message: &str) -> Value {
    json!({"status": status, "details": {"message": message}})
}

impl GitHub {
    pub fn new(bare: Dir) -> Self {
        let settings = json!({"id": 1, "allow_merge_commit": true, "allow_squash_merge": true});
        let (rules, issues, merges, queue) = Default::default();
        Self { bare, rules, settings, issues, pulls: HashMap::new(), lists: HashMap::new(), merges, queue, ids: 0 }
    }

    pub fn handle(&mut self, request: &Request) -> Response {
        let Some(login) = ACCOUNTS.into_iter().find(|login| token(login) == request.token) else {
            return Response::error(401, "Bad credentials");
        };
        let parts = request.parts();
        let path = match parts.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["user"] => return Response::new(200, user(login)),
            ["repos", "keeper", "app", ref path @ ..] => path.to_vec(),
            _ => return Response::error(404, "Not Found"),
        };
        let number = path.get(1).and_then(|number| number.parse().ok()).unwrap_or(0);
        match &*request.method {
            "GET" => self.read(request, &path, number),
            _ => self.change(request, login, &path, number),
        }
    }

    fn list(&self, path: &str) -> Vec<Value> {
        self.lists.get(path).cloned().unwrap_or_default()
    }

    fn read(&mut self, request: &Request, path: &[&str], number: usize) -> Response {
        let listed = self.list(&path.join("/"));
        let in_state =
            |entry: &Value| request.parameter("state").is_some_and(|state| state == "all") || entry["state"] == "open";
        match path {
            [] => Response::new(200, self.settings.clone()),
            ["branches", name @ ..] => Response::new(200, json!({"name": name.join("/"), "protected": false})),
            ["rules", "branches", "main"] => page(request, self.rules.clone()),
            ["collaborators", login, "permission"] => {
                Response::new(200, json!({"permission": if *login == GUEST { "read" } else { "write" }}))
            }
            ["pulls"] => {
                let head = request.parameter("head");
                let numbers = (1..=self.issues.len()).rev().filter(|number| self.pulls.contains_key(number));
                let pulls = numbers.collect::<Vec<_>>().into_iter().map(|number| self.pull(number)).filter(in_state);
                let is_from = |pull: &Value| head.as_ref().is_none_or(|head| pull["head"]["label"] == *head);
                page(request, pulls.filter(is_from).collect())
            }
            ["pulls", _] if self.pulls.contains_key(&number) => {
                let mut pull = self.pull(number);
                // The background job that computes it has never finished.
                pull["mergeable"] = Value::Null;
                Response::new(200, pull)
            }
            ["pulls", _, "commits"] => {
                let pull = self.pull(number);
                let range = format!("{}..{}", text(&pull["base"]["ref"]), text(&pull["head"]["sha"]));
                let commit = |line: &str| {
                    let [sha, name, email] = line.split('\t').collect::<Vec<_>>()[..] else { unreachable!() };
                    let author = ACCOUNTS.into_iter().find(|login| email == format!("{login}@example.com")).map(user);
                    json!({"sha": sha, "author": author, "committer": author, "commit": {"author": {"name": name}}})
                };
                page(
                    request,
                    self.bare
                        .git(&["log", "--reverse", "--format=%H%x09%an%x09%ae", &range])
                        .lines()
                        .map(commit)
                        .collect(),
                )
            }
            ["pulls", _, "merge-async", uuid] => {
                Response::new(200, self.merges[uuid.parse::<usize>().unwrap()].clone())
            }
            ["commits", sha, kind @ ("status" | "check-runs")] => {
                let mut response = page(request, listed);
                response.body = match *kind {
                    // With no statuses at all, GitHub's summary is still `pending`.
                    "status" => json!({"state": "pending", "sha": sha, "statuses": response.body}),
                    _ => json!({"check_runs": response.body}),
                };
                response
            }
            ["issues"] => {
                let labels = request.parameter("labels").unwrap_or_default();
                let bears =
                    |issue: &Value, name: &str| array(&issue["labels"]).iter().any(|label| label["name"] == name);
                let chosen =
                    |issue: &&Value| in_state(issue) && labels.split_terminator(',').all(|name| bears(issue, name));
                page(request, self.issues.iter().rev().filter(chosen).cloned().collect())
            }
            ["issues", "comments"] => page(request, listed),
            ["issues", _] => Response::new(200, self.issues[number - 1].clone()),
            ["issues", _, "dependencies", "blocked_by"] => {
                page(request, listed.iter().map(|id| self.issues[id.as_u64().unwrap() as usize - 1].clone()).collect())
            }
            ["pulls" | "issues", _, "reviews" | "comments"] | ["rules", ..] => page(request, listed),
            _ => Response::error(404, "Not Found"),
        }
    }

    fn change(&mut self, request: &Request, login: &str, path: &[&str], number: usize) -> Response {
        let body = &request.body;
        self.ids += 1;
        let said = json!({"id": self.ids, "user": user(login), "body": body["body"], "html_url": format!("{WEB}#{}", self.ids)});
        match (&*request.method, path) {
            ("POST", ["pulls"]) => self.create_pull(login, body),
            ("PATCH", ["pulls", _]) => {
                let pull = self.pulls.get_mut(&number).unwrap();
                body.get("state").inspect(|state| pull["state"] = (*state).clone());
                body.get("base").inspect(|base| pull["base"]["ref"] = (*base).clone());
                Response::new(200, self.pull(number))
            }
            ("PUT", ["pulls", _, "merge"]) => match self.merge(number, body, false) {
                Ok(sha) => Response::new(200, json!({"sha": sha, "merged": true, "message": "Merged"})),
                Err((status, message)) => Response::error(status, message),
            },
            ("PUT", ["pulls", _, "merge-async"]) => self.merge_later(number, body),
            ("POST", ["pulls", _, "reviews"]) => {
                let state = match text(&body["event"]) {
                    "APPROVE" => "APPROVED",
                    "REQUEST_CHANGES" => "CHANGES_REQUESTED",
                    _ => "COMMENTED",
                };
                for comment in array(&body["comments"]) {
                    self.ids += 1;
                    let own = json!({"id": self.ids, "pull_request_review_id": said["id"], "original_commit_id": body["commit_id"]});
                    self.append(&format!("pulls/{number}/comments"), joined(&joined(&said, comment), &own));
                }
                let review =
                    joined(&said, &json!({"state": state, "commit_id": body["commit_id"], "submitted_at": NOW}));
                Response::new(200, self.append(&path.join("/"), review))
            }
            ("PUT", ["pulls", _, "reviews", id, "dismissals"]) => {
                let mut reviews = self.lists.get_mut(&format!("pulls/{number}/reviews")).unwrap().iter_mut();
                let review = reviews.find(|review| review["id"].as_u64() == id.parse().ok()).unwrap();
                review["state"] = "DISMISSED".into();
                Response::new(200, review.clone())
            }
            ("POST", ["issues", _, "comments"]) => {
                let comment = joined(&said, &json!({"issue_url": format!("{WEB}/issues/{number}"), "created_at": NOW}));
                self.append("issues/comments", comment.clone());
                Response::new(201, self.append(&path.join("/"), comment))
            }
            ("POST", ["check-runs"]) => {
                let path = format!("commits/{}/check-runs", text(&body["head_sha"]));
                self.lists.entry(path.clone()).or_default().retain(|run| run["name"] != body["name"]);
                let run = json!({"name": body["name"], "conclusion": body["conclusion"], "output": {"title": null}});
                Response::new(201, self.append(&path, run))
            }
            ("POST", ["statuses", sha]) => {
                let path = format!("commits/{sha}/status");
                self.lists.entry(path.clone()).or_default().retain(|status| status["context"] != body["context"]);
                Response::new(201, self.append(&path, body.clone()))
            }
            ("POST", ["issues"]) => Response::new(201, self.create_issue(login, body).clone()),
            ("PATCH", ["issues", _]) => {
                self.issues[number - 1] = joined(&self.issues[number - 1], body);
                Response::new(200, self.issues[number - 1].clone())
            }
            ("POST", ["issues", _, "dependencies", "blocked_by"]) => {
                self.append(&path.join("/"), body["issue_id"].clone());
                self.issues[number - 1]["issue_dependencies_summary"]["total_blocked_by"] =
                    self.list(&path.join("/")).len().into();
                Response::new(201, self.issues[number - 1].clone())
            }
            (_, ["issues", _, "labels", removed @ ..]) => {
                let labels = self.issues[number - 1]["labels"].as_array_mut().unwrap();
                labels.retain(|label| label["name"] != removed.join("/"));
                labels.extend(array(&body["labels"]).iter().map(|name| json!({"id": 1, "name": name})));
                Response::new(200, labels.clone().into())
            }
            _ => Response::error(404, "Not Found"),
        }
    }

    fn append(&mut self, path: &str, entry: Value) -> Value {
        self.lists.entry(path.to_owned()).or_default().push_mut(entry).clone()
    }

    fn create_issue(&mut self, login: &str, body: &Value) -> &mut Value {
        let number = self.issues.len() + 1;
        self.issues.push_mut(json!({
            "id": number, "number": number, "html_url": format!("{WEB}/issues/{number}"), "state": "open",
            "title": body["title"], "body": body["body"], "user": user(login), "labels": [], "created_at": NOW,
            "issue_dependencies_summary": {"total_blocked_by": 0},
        }))
    }

    fn create_pull(&mut self, login: &str, body: &Value) -> Response {
        let ends = |pull: &Value| (pull["head"]["ref"].clone(), pull["base"]["ref"].clone());
        if self
            .pulls
            .values()
            .any(|pull| pull["state"] == "open" && ends(pull) == (body["head"].clone(), body["base"].clone()))
        {
            let errors = json!([{"code": "custom", "message": "A pull request already exists."}]);
            return Response::new(422, json!({"message": "Validation Failed", "errors": errors}));
        }
        self.create_issue(login, body)["pull_request"] = json!({});
        let number = self.issues.len();
        let end = |name: &Value| json!({"ref": name, "label": format!("keeper:{}", text(name)), "repo": {"id": 1}});
        let pull = json!({
            "number": number, "html_url": format!("{WEB}/pull/{number}"), "state": "open", "user": user(login),
            "title": body["title"], "body": body["body"], "head": end(&body["head"]), "base": end(&body["base"]),
            "draft": body["draft"] == true, "merged_at": null, "merge_commit_sha": null,
        });
        self.pulls.insert(number, pull);
        Response::new(201, self.pull(number))
    }

    /// An open pull request follows its branch, and closes when that goes.
    fn pull(&mut self, number: usize) -> Value {
        let pull = self.pulls.get_mut(&number).unwrap();
        if pull["state"] == "open" {
            match self.bare.rev(&format!("refs/heads/{}", text(&pull["head"]["ref"]))) {
                Some(tip) => pull["head"]["sha"] = tip.into(),
                None => pull["state"] = "closed".into(),
            }
        }
        pull.clone()
    }

    fn rule(&self, pull: &Value, kind: &str) -> Option<&Value> {
        self.rules.iter().find(|rule| rule["type"] == kind && pull["base"]["ref"] == "main")
    }

    fn merge_later(&mut self, number: usize, body: &Value) -> Response {
        let pull = self.pull(number);
        let result = match () {
            _ if pull["merged_at"].is_string() => return Response::new(200, merge_result("merged", "Already merged.")),
            _ if self.queue.iter().any(|(queued, _)| *queued == number) => {
                return Response::new(200, merge_result("enqueued", "Already in the merge queue."));
            }
            _ if pull["state"] != "open" || pull["draft"] == true => {
                return Response::new(400, merge_result("failed", "Not ready to be merged."));
            }
            _ if self.rule(&pull, "merge_queue").is_some() => {
                self.queue.push((number, body.clone()));
                merge_result("enqueued", "In the merge queue.")
            }
            _ => self
                .merge(number, body, false)
                .map_or_else(|(_, why)| merge_result("failed", why), |_| merge_result("merged", "Merged.")),
        };
        self.merges.push(result);
        let mut pending = merge_result("pending", "Merge request enqueued.");
        pending["details"]["uuid"] = (self.merges.len() - 1).to_string().into();
        Response::new(202, pending)
    }

    pub fn merge(&mut self, number: usize, body: &Value, from_queue: bool) -> Result<String, (u16, &'static str)> {
        let pull = self.pull(number);
        let (head, base) = (text(&pull["head"]["sha"]), format!("refs/heads/{}", text(&pull["base"]["ref"])));
        let needed =
            self.rule(&pull, "pull_request").map(|rule| &rule["parameters"]["required_approving_review_count"]);
        let reviews = self.list(&format!("pulls/{number}/reviews"));
        let approvals =
            reviews.iter().filter(|review| review["state"] == "APPROVED" && review["user"]["login"] != GUEST);
        let merged = self.bare.try_git(&["merge-tree", "--write-tree", &base, head]);
        if body.get("sha").is_some_and(|sha| sha != head) {
            return Err((409, "Head branch was modified."));
        } else if pull["state"] != "open" || merged.status != Some(0) {
            return Err((405, "Pull Request is not mergeable"));
        } else if (approvals.count() as u64) < needed.and_then(Value::as_u64).unwrap_or(0) {
            return Err((405, "An approving review is required."));
        } else if self.rule(&pull, "merge_queue").is_some() && !from_queue {
            return Err((405, "Changes must be made through the merge queue."));
        }
        let subject = body["commit_title"].as_str().unwrap_or("Merge a pull request");
        let mut commit = vec!["commit-tree", merged.stdout.trim(), "-m", subject, "-p", &base];
        commit.extend(if body["merge_method"] == "squash" { vec![] } else { vec!["-p", head] });
        let sha = self.bare.git(&commit);
        self.bare.git(&["update-ref", &base, &sha]);
        self.bare.git(&["update-ref", &format!("refs/pull/{number}/head"), head]);
        self.pulls
            .insert(number, joined(&pull, &json!({"state": "closed", "merged_at": NOW, "merge_commit_sha": sha})));
        Ok(sha)
    }
}

/// One page of `entries`, with a link that, as GitHub's do, names the repository by its ID.
fn page(request: &Request, entries: Vec<Value>) -> Response {
    let number: usize = request.parameter("page").map_or(1, |number| number.parse().unwrap());
    let response = Response::new(200, entries.iter().skip((number - 1) * PAGE).take(PAGE).cloned().collect());
    let query = request.target.split_once('?').unwrap_or_default().1.split("&page=").next().unwrap();
    let link = format!("<https://api.github.example/repositories/1/list?{query}&page={}>; rel=\"next\"", number + 1);
    if entries.len() > number * PAGE { response.with("Link", link) } else { response }
}

fn joined(object: &Value, more: &Value) -> Value {
    Value::Object([object, more].into_iter().flat_map(|part| part.as_object().unwrap().clone()).collect())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn array(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
