"""What a study leaves behind: its folder and its MLflow runs."""
