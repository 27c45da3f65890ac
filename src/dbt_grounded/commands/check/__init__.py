"""`dbt-grounded check`: probes all that the gate depends on, and says how to mend what fails."""
