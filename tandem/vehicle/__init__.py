"""The vehicle: one outcome for each frame by its deadline, whatever the link does."""
