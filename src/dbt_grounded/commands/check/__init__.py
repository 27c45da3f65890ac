"""`dbt-grounded check`: probes everything that the gate depends on, and says how to fix what fails."""
