experiments:
  - name: support-bot
    description: Simulated. Does a shorter prompt get the first word out sooner?
    provider: simulated
    timeout: 10s
    arms:
      - name: control
        price: {input: 1.25, output: 10}
      - name: concise
        price: {input: 1.25, output: 10}
        system_replace:
          find: |
            Explain step by step, as in these examples.
            Q: How do I reset my password? A: First open Settings. Then choose Security. Then choose Reset password. We send you a link, which works for an hour.
            Q: Why was I charged twice? A: First open Billing. Then compare the two dates. A pending charge is only a hold, and your bank drops it within five days.
            Q: Can I move my data to another region? A: First export your workspace. Then create one in the new region. Then import the archive, and invite your team again.
            Q: How do I close my account? A: First hand over any workspace that you own. Then open Settings and choose Close account. We keep a backup for thirty days.
            Q: Can I change my plan? A: First open Billing. Then choose a plan. An upgrade starts at once, and a downgrade at the end of the month that you have paid for.
            Q: Why can't my colleague sign in? A: First check that the invitation has not expired. Then ask them to use the address that it was sent to, or send a new one.
          with: |
            Answer in two sentences.

  - name: code-review
    description: Simulated. A smaller model writes faster, but rambles on the largest changes.
    provider: simulated
    primary: total.p95
    timeout: 5s
    arms:
      - name: control
        price: {input: 1.25, output: 10}
      - name: small-model
        model: simulated-small
        price: {input: 0.25, output: 2}

  - name: order-agent
    description: Simulated. A quicker model looks things up one at a time, so it makes more calls.
    provider: simulated
    primary: total.p95
    timeout: 10s
    arms:
      - name: control
        price: {input: 1.25, output: 10}
      - name: quick-model
        model: simulated-quick
        price: {input: 0.8, output: 6}
