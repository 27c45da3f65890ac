"""Works out what each statement returns, writes or grants."""
