//! AMDGPU metadata as text: assembler directives, the YAML dialects and MIR.
