"""Which stage of a detector loses each labelled object."""
