"""The values behind `explain`. They need no rows, so a loaded model has them too."""
