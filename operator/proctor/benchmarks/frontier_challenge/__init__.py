"""FrontierChallenge: Harbor tasks with sealed verifiers, scored under the policy score-gt-0.999."""
