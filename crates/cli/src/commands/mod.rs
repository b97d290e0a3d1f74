pub mod check;
pub mod compare;
pub mod doctor;
pub mod list;
pub mod report;
pub mod run;
pub mod site;
pub mod worker;
