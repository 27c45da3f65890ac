"""What each materialization does with a model's body, stated as SQL that the pipeline can analyse."""
