"""The encoders that ship with multicache. They register as a third party's would."""
