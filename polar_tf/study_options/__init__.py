"""The options of each study, composed from the groups in `config` and the model registry."""
