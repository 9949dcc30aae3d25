"""Claims jobs and runs them, in one supervised process for each lane."""
