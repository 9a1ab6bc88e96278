"""From drives to a bundle: labelling, fitting, export and measuring."""
