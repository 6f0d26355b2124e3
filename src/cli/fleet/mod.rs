//! Commands that run agents.

mod demo;
mod display;
mod run;

super::commands::commands! {
    /// Take the plan to a reviewed integration branch with several agents
    Fleet(run::Fleet),
    /// Watch a fleet of scripted agents work through a sample plan
    Demo(demo::Demo),
    /// Stay with one agent of a fleet
    #[command(hide = true)]
    KeepAgent(run::KeepAgent),
    /// Be the demo's agent
    #[command(hide = true)]
    DemoAgent(demo::DemoAgent),
}
